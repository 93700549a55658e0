// loads MODE [N]: work of a known shape, for the perf engine. It says that it is
// ready, and answers each line of input with the rounds of work done so far.
//
//   busy N    N threads spend three quarters of their time in major, and one in minor
//   deep      one thread spins under 200 KB of frames
//   kernel    one thread reads /dev/urandom, nearly all of which is the kernel's work
//   brief     threads that run for 2 ms each, one after another
//   light N   N threads each run for 0.1 ms, and then sleep for 50
//   naps      one thread sleeps 30 ms in long_nap for each 10 ms in short_nap
//   calls     one thread calls a tiny function that keeps a frame pointer
//   flood N   at a line of input, makes N calls of fsync, and says "done"
#include "fixture.h"

#include <fcntl.h>

static long rounds;

static inline __attribute__((always_inline)) void compute(long steps) {
    unsigned long state = 1;
    for (long i = 0; i < steps; i++) {
        state = state * 6364136223846793005u + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

KEEP void major(void) { compute(300000); }
KEEP void minor(void) { compute(100000); }

KEEP void *busy(UNUSED void *unused) {
    for (;;) {
        major();
        minor();
        __atomic_add_fetch(&rounds, 1, __ATOMIC_RELAXED);
    }
}

KEEP void descend(int depth) {
    volatile char frame[1000];
    frame[0] = 0;
    if (depth > 0) descend(depth - 1);
    else busy(NULL);
    frame[0]++;
}

KEEP void *deep(void *unused) {
    descend(200);
    AFTER;
    return unused;
}

KEEP void *kernel(UNUSED void *unused) {
    static char buffer[1 << 20];
    for (int fd = open("/dev/urandom", O_RDONLY);;)
        if (read(fd, buffer, sizeof buffer) != sizeof buffer) abort();
}

KEEP void *short_life(void *unused) {
    struct timespec used;
    do {
        compute(20000);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    } while (used.tv_nsec < 2000000);
    return unused;
}

KEEP void *brief(UNUSED void *unused) {
    for (;;) pthread_join(spawn("short", short_life, NULL), NULL);
}

KEEP void *light(UNUSED void *unused) {
    for (;;) {
        minor();
        usleep(50000);
    }
}

KEEP void long_nap(void) { usleep(30000); AFTER; }
KEEP void short_nap(void) { usleep(10000); AFTER; }

KEEP void *naps(UNUSED void *unused) {
    for (;;) {
        long_nap();
        short_nap();
    }
}

__attribute__((optimize("O0"))) KEEP void tiny(void) {}

// Only the frame pointer leads out of a frame whose size varies.
__attribute__((optimize("O0"))) KEEP void *calls(UNUSED void *unused) {
    volatile char room[100 + rounds];
    room[0] = 0;
    for (;;) tiny();
}

int main(int argc, char **argv) {
    const struct { const char *name; void *(*work)(void *); } modes[] = {
        {"busy", busy}, {"deep", deep}, {"kernel", kernel}, {"brief", brief}, {"light", light},
        {"naps", naps}, {"calls", calls}};
    int n = argc > 2 ? atoi(argv[2]) : 1;
    for (size_t mode = 0; mode < sizeof modes / sizeof *modes; mode++)
        for (int i = 0; i < n && !strcmp(argv[1], modes[mode].name); i++) spawn("worker", modes[mode].work, NULL);
    say("ready");
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        if (strcmp(argv[1], "flood")) {
            snprintf(line, sizeof line, "rounds %ld", __atomic_load_n(&rounds, __ATOMIC_RELAXED));
            say(line);
            continue;
        }
        for (int i = 0; i < n; i++) fsync(-1);
        say("done");
    }
    for (;;) pause();
}
