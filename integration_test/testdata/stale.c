// Waits in a function whose frame has no fixed size, and covers the return
// addresses of calls that returned long ago. The argument says which.
#include "fixture.h"

#include <alloca.h>
#include <sys/epoll.h>

static int set;

KEEP void wait_events(int count, int timeout) {
    struct epoll_event events[count];
    epoll_wait(set, events, count, timeout);
    AFTER;
}

KEEP void drain(void) { wait_events(1, 0); AFTER; }

KEEP void startup(void) {
    char room[304];
    __asm__ volatile("" : : "r"(room) : "memory");
    drain();
    AFTER;
}

KEEP void serve(void) { wait_events(128, -1); AFTER; }

// Both chains return to the same call, so nothing on the stack tells them apart.
KEEP void dispatch(void) {
    void (*volatile stages[])(void) = {startup, serve};
    for (volatile int i = 0; i < 2; i++) stages[i]();
}

// The only direct call of wait_events on the stack is the stale one.
KEEP void serve_by_pointer(void) {
    void (*volatile wait)(int, int) = wait_events;
    wait(128, -1);
    AFTER;
}

// Its array covers what its own earlier calls left, some of them through pointers.
KEEP void *work(void *count) {
    char text[32];
    snprintf(text, sizeof text, "%f", (double)(long)count);
    struct epoll_event events[(long)count];
    epoll_wait(set, events, (long)count, -1);
    return NULL;
}

// The frame has one size on each path to the call.
KEEP void wait_in_branch(int large, int timeout) {
    struct epoll_event one, *events = &one;
    if (large) {
        events = alloca(512);
        getppid();
    }
    epoll_wait(set, events, 1, timeout);
    AFTER;
}

// Fills the stack below its caller with the address that it returns to.
KEEP void litter(void) {
    void *volatile words[200];
    for (int i = 0; i < 200; i++) words[i] = __builtin_return_address(0);
}

KEEP void call_by_pointer(void (*volatile function)(void)) { function(); AFTER; }

KEEP void serve_in_branch(void) { wait_in_branch(1, -1); AFTER; }

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    set = epoll_create(1);
    // The loader's first lookup of a function would overwrite the stale words.
    wait_in_branch(1, 0);
    if (!strcmp(mode, "thread")) spawn("worker", work, (void *)1000);
    say("ready");
    if (!strcmp(mode, "twins")) {
        dispatch();
    } else if (!strcmp(mode, "pointer")) {
        startup();
        serve_by_pointer();
    } else if (!strcmp(mode, "branch")) {
        call_by_pointer(litter);
        serve_in_branch();
    } else {
        startup();
        serve();
    }
    AFTER;
    return 0;
}
