// An event loop that prints how late each 1 ms epoll_wait was, in microseconds,
// until it gets SIGTERM. A call that slept more than once has raced with a stop.
#include "fixture.h"

#include <sys/epoll.h>
#include <sys/resource.h>

static volatile int ending;
static void end(int signal) { ending = 1; }

static long sleeps(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

int main(void) {
    signal(SIGTERM, end);
    say("ready");
    for (int fd = epoll_create1(0); !ending;) {
        for (double start = seconds(); seconds() - start < 200e-6;) {}
        long before = sleeps();
        double start = seconds();
        int result = epoll_wait(fd, &(struct epoll_event){0}, 1, 1);
        double late = (seconds() - start - 1e-3) * 1e6;
        if (!ending) printf("%s %.0f\n", result ? "failed" : sleeps() - before > 1 ? "raced" : "plain", late);
    }
    puts("done");
}
