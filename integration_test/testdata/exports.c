// A library whose one exported name runs past the first page of the file.
#include "fixture.h"

#define TWICE(text) text text
#define LONG TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(TWICE("_and_on_and_on")))))))))

void block(void) __asm__("block" LONG);

__attribute__((constructor)) void block(void) {
    say("ready");
    pause();
    AFTER;
}
