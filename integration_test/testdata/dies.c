// Dies in the way that its first argument names, once it has read a line.
#include "fixture.h"
#include <assert.h>
#include <setjmp.h>
#include <sys/resource.h>

volatile int *nowhere, balance = -5;
static const char *how;
static sigjmp_buf escape;

static int is(const char *name) { return !strcmp(how, name); }

KEEP int descend(int depth) { return depth < 0 ? 0 : descend(depth + 1) + balance; }

KEEP int descend_to_null(int depth) { return depth == 3000 ? *nowhere : descend_to_null(depth + 1) + balance; }

KEEP int huge_frame(void) {
    volatile char buffer[64 << 20];
    buffer[0] = 1;
    return buffer[0];
}

KEEP void *work(void *unused) {
    balance = descend(0);
    return unused;
}

static void abort_now(int signal UNUSED) { abort(); }

static void survive(int signal UNUSED) { siglongjmp(escape, 1); }

// The message is in a page of its own, which the handler finds by its text.
static void damage_message(int signal UNUSED) {
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    for (unsigned long start, end; fgets(line, sizeof line, maps);) {
        if (sscanf(line, "%lx-%lx", &start, &end) != 2 || !strstr(line, "rw-p") || strchr(line, '[')) continue;
        for (char *page = (char *)start; page < (char *)end; page += 4096) {
            if (strncmp(page + 4, "dies: ", 6)) continue;
            memset(page, '\x1b', 4096);
            memcpy(page + 4, "\n#0 forged\n::error::\xff", 21);
        }
    }
}

static void handle_on_other_stack(void) {
    static char room[64 << 10];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = abort_now, .sa_flags = SA_ONSTACK}, NULL);
}

KEEP void settle(void) {
    if (is("damaged")) signal(SIGABRT, damage_message);
    if (is("survived")) {
        signal(SIGABRT, survive);
        if (sigsetjmp(escape, 1)) {
            signal(SIGABRT, SIG_DFL);
            abort();
        }
    }
    if (is("assert") || is("damaged") || is("survived")) assert(balance >= 0); // the assertion
    if (is("free")) {
        void *volatile block = malloc(16);
        free(block);
        free(block);
    }
    if (is("handled-overflow") || is("handled-null")) handle_on_other_stack();
    if (is("overflow") || is("handled-overflow")) balance = descend(0);
    if (is("thread-overflow")) pthread_join(spawn("worker", work, NULL), NULL);
    if (is("huge-frame")) balance = huge_frame();
    if (is("deep-null")) balance = descend_to_null(0);
    *nowhere = 1;
}

int main(int argc UNUSED, char **argv) {
    char line[16];
    how = argv[1];
    setrlimit(RLIMIT_STACK, &(struct rlimit){256 << 10, 256 << 10});
    say("ready");
    if (read(0, line, sizeof line) > 0) settle();
    AFTER;
    return 0;
}
