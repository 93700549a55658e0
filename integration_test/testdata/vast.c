// Blocks with 5 GiB of memory that it has barely touched, which a kernel writes
// to a core as a hole. The stack comes after it in the file.
#include "fixture.h"

#include <sys/mman.h>

KEEP void hoard(void) {
    char *all = mmap(NULL, 5UL << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (all == MAP_FAILED) abort();
    all[0] = 1;
    say("ready");
    pause();
    AFTER;
}

int main(void) {
    hoard();
    AFTER;
    return 0;
}
