// Two functions that the linker folds into one. With -DPART=1 and -DPART=2 they
// are in different units. The name that sorts first is on the later function.
#include "fixture.h"

#define INLINE static inline __attribute__((always_inline))

int await_refund(void), await_order(void);

#if PART != 2
INLINE int refund_step(void) {
    return pause(); // in refund_step
}

KEEP int await_refund(void) {
    return refund_step() + 1; // in await_refund
}
#endif

#if PART != 1
INLINE int order_step(void) {
    return pause(); // in order_step
}

KEEP int await_order(void) {
    return order_step() + 1; // in await_order
}

int main(int argc, UNUSED char **argv) {
    say("ready");
    return argc > 1 ? await_order() + 2 : await_refund() + 3;
}
#endif
