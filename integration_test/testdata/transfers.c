// transfers NAME makes one kind of transfer over and over. Each line of input
// is answered with the calls so far, and with how many of them came up short.
#include "fixture.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { size = 16 << 20 };
static char buffer[size];
static int zero, urandom, sink, source, pair[2];
static _Atomic int calls, shorts;

static long read_zero(void) { return read(zero, buffer, size); }
static long readv_random(void) { return readv(urandom, (struct iovec[]){{buffer, size / 2}, {buffer, size / 2}}, 2); }
static long get_random(void) { return getrandom(buffer, size, 0); }
static long send_file(void) { return lseek(sink, 0, SEEK_SET), sendfile(sink, source, &(off_t){0}, size); }

// These two are short by nature, whatever gostack does.
static long read_to_end(void) { return pread(source, buffer, size, size - 1); }
static long read_socket(void) { return write(pair[0], buffer, 1) + read(pair[1], buffer, size) - 1; }

KEEP static void *transfer(void *call) {
    for (;; calls++) shorts += ((long (*)(void))call)() != size;
    return NULL;
}

int main(UNUSED int argc, char **argv) {
    zero = open("/dev/zero", O_RDONLY);
    urandom = open("/dev/urandom", O_RDONLY);
    sink = memfd_create("sink", 0);
    source = memfd_create("source", 0);
    if (ftruncate(source, size) || socketpair(AF_UNIX, SOCK_STREAM, 0, pair)) return 1;
#define OFFER(call) if (!strcmp(argv[1], #call)) spawn("transfer", transfer, call);
    OFFER(read_zero) OFFER(readv_random) OFFER(get_random) OFFER(send_file) OFFER(read_to_end) OFFER(read_socket)
    say("ready");
    for (char line[64]; fgets(line, sizeof line, stdin); fflush(stdout)) printf("calls %d %d\n", calls, shorts);
}
