// crowd THREADS DEPTH [busy]: many threads asleep at the bottom of a recursion.
// With "busy", one more spins, and answers each line of input with its count
// of rounds and its longest stall, in nanoseconds, since the last line.
#include "fixture.h"

#include <sched.h>

static int depth;
static pthread_barrier_t started;
static volatile unsigned long rounds, longest;

KEEP void descend(int left) {
    if (left > 0) {
        descend(left - 1);
    } else {
        pthread_barrier_wait(&started);
        pause();
    }
    AFTER;
}

static void *sleeper(void *unused) {
    descend(depth);
    return unused;
}

KEEP void *spin(void *unused) {
    for (double last = seconds();; rounds++) {
        double now = seconds();
        if ((now - last) * 1e9 > longest) longest = (now - last) * 1e9;
        last = now;
    }
    return unused;
}

int main(int argc, char **argv) {
    int threads = atoi(argv[1]);
    depth = atoi(argv[2]);
    pthread_barrier_init(&started, NULL, threads + 1);
    for (int i = 0; i < threads; i++) spawn("sleeper", sleeper, NULL);
    pthread_barrier_wait(&started);
    if (argc > 3) spawn("busy", spin, NULL);
    say("ready");
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        printf("rounds %lu %lu\n", rounds, longest);
        longest = 0;
        fflush(stdout);
    }
}
