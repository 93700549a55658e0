// Spends equal times in parse, render and store, all by one helper. Built with
// -DRENDER=4, render takes four times as long, and everything has other addresses.
#include "fixture.h"

#ifndef RENDER
#define RENDER 1
#endif

KEEP void burn(int rounds) {
    for (volatile int i = 0; i < rounds * 100000; i++) {}
}

#if RENDER != 1
KEEP void padding(void) { say("this only moves the code that follows"); }
#endif

KEEP void parse(void) {
    burn(1);
    AFTER;
}

KEEP void render(void) {
    burn(RENDER);
    AFTER;
}

KEEP void store(void) {
    burn(1);
    AFTER;
}

KEEP void handle(void) {
    parse();
    render();
    store();
    AFTER;
}

KEEP void *idle(void *unused) {
    for (;;) pause();
    return unused;
}

int main(void) {
    spawn("idle", idle, NULL);
    say("ready");
    for (;;) handle();
}
