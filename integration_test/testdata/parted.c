// One thread blocks in a function that gcc splits in two and then puts together
// again. The main thread blocks in a recursion that gcc inlines into itself.
#include "fixture.h"

static volatile int ready = 1;

int guarded(int *count) {
    if (__builtin_expect(!count, 1)) return 0;
    for (int i = 0; i < *count; i++) {
        printf("%d %d\n", i, ready);
        printf("%d %d\n", ready, i);
    }
    pause(); // in guarded
    printf("%d %d\n", *count, ready);
    printf("%d %d\n", ready, *count);
    return ready;
}

static void *worker(UNUSED void *argument) {
    static int count;
    // A call through this pointer reaches the function itself, and no inlined copy.
    int (*volatile call)(int *) = guarded;
    call(&count);
    AFTER;
    return NULL;
}

// It is on one line, so that only the column tells its call from its name.
static inline void descend(int depth) { if (depth == 0) pause(); else descend(depth - 1); ready++; }

KEEP void start(int depth) {
    descend(depth);
    AFTER;
}

int main(void) {
    spawn("worker", worker, NULL);
    say("ready");
    start(4);
    return 0;
}
