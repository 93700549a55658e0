#include "../fixture.h"
#include "_cgo_export.h"

KEEP void c_inner(int park) {
    if (park) goPark();
    for (;;) pause();
}

KEEP void c_outer(int park) {
    goMiddle(park);
    AFTER;
}

KEEP void *c_thread(void *unused) {
    goMiddle(0);
    AFTER;
    return unused;
}

void c_start_thread(void) { spawn("foreign", c_thread, NULL); }
