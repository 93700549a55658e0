// A program for perf to record: a thread, a forked child and a child that calls
// execve each burn CPU time, and one function faults in pages.
// Its argument is how many milliseconds each of them burns.
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Another build has the same layout, and another name for this function.
#ifndef SPIN
#define SPIN spin
#endif

#define KEEP __attribute__((noinline))

static volatile long sink;
static long budget;

static long used(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

KEEP void SPIN(void) {
    for (long end = used() + budget; used() < end;)
        for (int i = 0; i < 100000; i++) sink += i;
}

KEEP void descend(int depth) {
    if (depth > 0)
        descend(depth - 1);
    else
        SPIN();
    sink++;
}

KEEP void touch(int pages) {
    long size = sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(0, pages * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, pages * size, MADV_NOHUGEPAGE);
    for (int i = 0; i < pages; i++) memory[i * size] = 1;
}

KEEP void *in_thread(void *unused) {
    prctl(PR_SET_NAME, "worker");
    descend(8);
    sink++;
    return unused;
}

KEEP void in_child(void) {
    SPIN();
    sink++;
}

KEEP void after_exec(void) {
    SPIN();
    sink++;
}

int main(int argc, char **argv) {
    budget = atol(argv[1]);
    if (argc > 2) {
        after_exec();
        return 0;
    }
    if (fork() == 0) {
        in_child();
        execl(argv[0], argv[0], argv[1], "again", (char *)0);
        _exit(1);
    }
    pthread_t thread;
    pthread_create(&thread, 0, in_thread, 0);
    touch(500);
    pthread_join(thread, 0);
    wait(0);
    return 0;
}
