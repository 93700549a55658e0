// Each kind of event has one function that causes nearly all of it, and another
// that causes a little. With an argument, the program does that many rounds and
// prints its result. Without one, it says that it is ready, and goes on for ever.
#include "fixture.h"

#include <sys/mman.h>
#include <sys/wait.h>

enum { MOST = 49, PAGES = 2000 };

volatile long balance;
volatile char ledger[4096];
__thread volatile long mine;
static volatile long sink;

KEEP void settle(void) { sink++; }

KEEP void touch_pages(void) {
    volatile char *pages = mmap(0, PAGES * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, PAGES * 4096, MADV_NOHUGEPAGE);
    for (int i = 0; i < PAGES; i++)
        pages[i * 4096] = 1;
    munmap((void *)pages, PAGES * 4096);
    sink++;
}

// These take turns with the functions below, MOST times to 1.
KEEP void flush_often(void) { fsync(-1); sink++; }
KEEP void settle_often(void) { settle(); sink++; }
KEEP void pay_often(void) { balance++; sink++; }

KEEP void flush_seldom(void) { fsync(-1); sink += 2; }
KEEP void settle_seldom(void) { settle(); sink += 2; }
KEEP void pay_seldom(void) { balance++; sink += 2; }

static void *one_round(void *unused) {
    touch_pages();
    for (int i = 0; i < MOST; i++) {
        flush_often();
        settle_often();
        pay_often();
    }
    flush_seldom();
    settle_seldom();
    pay_seldom();
    return unused;
}

int main(int argc, char **argv) {
    int rounds = argc > 1 ? atoi(argv[1]) : -1;
    if (rounds < 0) say("ready");
    // Each round has a new thread, which must inherit the events.
    while (rounds--) {
        pthread_join(spawn("round", one_round, NULL), NULL);
        usleep(10000);
    }
    // And no event may keep a process from forking.
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    printf("balance %ld\n", balance + ledger[0] + mine);
    return child < 0 || wait(0) != child;
}

#ifdef RESTART
// This runs the program afresh before its first instruction, as a sanitizer may.
static void restart(UNUSED int argc, char **argv, char **environment) {
    char *mark[] = {"RESTARTED=1", NULL};
    if (!environment[0] || strcmp(environment[0], mark[0])) execve(argv[0], argv, mark);
}

__attribute__((used, section(".preinit_array"))) static void (*const early)(int, char **, char **) = restart;
#endif
