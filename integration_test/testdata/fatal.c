// fatal HOW: three threads block in known calls. At a line of input, a fourth
// ends the process.
#include "fixture.h"

#include <sys/epoll.h>

static pthread_barrier_t started;
static int *volatile nowhere = (int *)0x1230;
static volatile int zero, forever = 1;

KEEP void fault(void) {
    *nowhere = 1; // in fault
    AFTER;
}

KEEP int overflow(int depth) {
    volatile char frame[200];
    frame[0] = depth;
    return forever ? overflow(depth + 1) + frame[0] : 0;
}

KEEP void last_words(int signal UNUSED) {
    abort();
}

KEEP void *culprit(void *how) {
    char line[8];
    pthread_barrier_wait(&started);
    if (read(0, line, sizeof line) <= 0) _exit(1);
    if (!strcmp(how, "handler")) signal(SIGSEGV, last_words);
    if (!strcmp(how, "abort")) abort();
    if (!strcmp(how, "divide")) zero = forever * 7 / zero;
    if (!strcmp(how, "overflow")) overflow(0);
    fault();
    AFTER;
    return NULL;
}

KEEP void *poller(void *unused) {
    struct epoll_event event;
    int epoll = epoll_create1(0);
    pthread_barrier_wait(&started);
    while (forever) epoll_wait(epoll, &event, 1, -1);
    return unused;
}

KEEP void *napper(void *unused) {
    pthread_barrier_wait(&started);
    while (forever) sleep(1000);
    return unused;
}

int main(int argc UNUSED, char **argv) {
    pthread_barrier_init(&started, NULL, 4);
    spawn("poller", poller, NULL);
    spawn("napper", napper, NULL);
    pthread_t last = spawn("culprit", culprit, argv[1]);
    pthread_barrier_wait(&started);
    say("ready");
    pthread_join(last, NULL);
}
