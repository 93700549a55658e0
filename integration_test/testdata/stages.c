// stages [second]: spins in "steady", and does what each line of input says:
// "stall" blocks the main thread until the next line, "thread" starts a thread,
// "load PATH" spins in a library, "fork" starts a child, "exec" starts again as
// "second", and "exit" ends. One thread waits in epoll_wait, and ends the
// process with code 9 if that is ever interrupted.
#include "fixture.h"

#include <dlfcn.h>
#include <sys/epoll.h>

#ifdef LIBRARY
KEEP void in_library(void) {
    for (;;) AFTER;
}
#else
static char line[256];
static volatile int ordered;
static int resume[2];

KEEP void steady(void) {
    while (!ordered) AFTER;
}

KEEP void stall(void) {
    char byte;
    say("stalled");
    if (read(resume[0], &byte, 1) != 1) _exit(1);
    AFTER;
}

KEEP void *latecomer(void *unused) {
    for (;;) pause();
    return unused;
}

KEEP void in_child(void) {
    for (;;) pause();
}

KEEP void after_exec(void) {
    say("again");
    for (;;) pause();
}

static void *poller(void *unused) {
    struct epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, -1);
    _exit(9);
    return unused;
}

static void *listener(void *unused) {
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = 0;
        if (!ordered) ordered = 1;
        else if (write(resume[1], "", 1) != 1) _exit(1);
    }
    return unused;
}

int main(int argc, char **argv) {
    if (argc > 1) after_exec();
    if (pipe(resume)) return 1;
    spawn("poller", poller, NULL);
    spawn("listener", listener, NULL);
    for (say("ready");; ordered = 0, say("done")) {
        steady();
        if (!strcmp(line, "stall")) stall();
        if (!strcmp(line, "thread")) spawn("latecomer", latecomer, NULL);
        if (!strncmp(line, "load ", 5)) spawn("loader", (void *(*)(void *))dlsym(dlopen(line + 5, RTLD_NOW), "in_library"), NULL);
        if (!strcmp(line, "fork") && !fork()) in_child();
        if (!strcmp(line, "exec")) execl(argv[0], argv[0], "second", NULL);
        if (!strcmp(line, "exit")) return 0;
    }
}
#endif
