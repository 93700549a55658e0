// Blocks in main > outer > middle > inner.
#include "fixture.h"

KEEP void inner(void) {
    say("ready");
    pause(); // in inner
    AFTER;
}

KEEP void middle(void) {
    inner(); // in middle
    AFTER;
}

KEEP void outer(void) {
    middle(); // in outer
    AFTER;
}

int main(void) {
    outer(); // in main
    AFTER;
    return 0;
}
