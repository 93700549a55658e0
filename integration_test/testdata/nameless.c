// Spends all its time at many addresses of one function, which main calls.
#include "fixture.h"

#define TEN(x) x x x x x x x x x x

static volatile unsigned long state = 1;

KEEP void churn(void) {
    for (;;) {
        TEN(TEN(state = state * 3 + 1;))
    }
}

int main(void) {
    say("ready");
    churn();
    AFTER;
}
