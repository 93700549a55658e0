// Threads in the calls that a ptrace stop disturbs, an event loop, and a busy
// thread. Each line of input is answered with the harm seen so far, the fewest
// timeouts that any timed call has had, the event loop's rounds, and the
// longest that a 2 ms epoll_wait took, in microseconds.
#include "fixture.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/sem.h>
#include <sys/socket.h>

static volatile int harm, timeouts[3], rounds, longest;
static int semaphore;

static void harmed(const char *call, long result) {
    fprintf(stderr, "%s returned %ld, errno %d\n", call, result, errno);
    harm++;
}

KEEP void *in_epoll(void *unused) {
    struct epoll_event event;
    for (int fd = epoll_create1(0), n;; timeouts[0]++)
        if ((n = epoll_wait(fd, &event, 1, 700)) != 0) harmed("epoll_wait", n);
    return unused;
}

KEEP void *in_sigtimedwait(void *unused) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    for (struct timespec timeout = {0, 700000000};; timeouts[1]++)
        if (sigtimedwait(&set, NULL, &timeout) >= 0 || errno != EAGAIN) harmed("sigtimedwait", -1);
    return unused;
}

KEEP void *in_recv(void *unused) {
    int pair[2];
    char byte;
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 700000}, sizeof(struct timeval));
    for (;; timeouts[2]++)
        if (recv(pair[0], &byte, 1, 0) >= 0 || errno != EAGAIN) harmed("recv", -1);
    return unused;
}

KEEP void *in_semop(void *unused) {
    harmed("semop", semop(semaphore, &(struct sembuf){0, -1, 0}, 1));
    return unused;
}

KEEP void *in_write(void *unused) {
    static char large[4 << 20];
    int ends[2];
    if (pipe(ends) == 0) harmed("write", write(ends[1], large, sizeof large));
    return unused;
}

// event_loop is running about half of the time, and its calls seldom block.
KEEP void *event_loop(void *unused) {
    struct epoll_event event;
    for (int fd = epoll_create1(0), n;; rounds++) {
        double start = seconds();
        while (seconds() - start < 20e-6) {}
        struct timespec brief = {0, 1000};
#ifdef SYS_epoll_pwait2
        long long brief64[2] = {brief.tv_sec, brief.tv_nsec};
        if ((n = syscall(SYS_epoll_pwait2, fd, &event, 1, brief64, NULL, 8)) == 0 && rounds % 64) continue;
        if (n < 0 && errno != ENOSYS) harmed("epoll_pwait2", n);
#endif
        start = seconds();
        if ((n = epoll_wait(fd, &event, 1, 2)) != 0) harmed("epoll_wait in the loop", n);
        if ((seconds() - start) * 1e6 > longest) longest = (seconds() - start) * 1e6;
    }
    return unused;
}

KEEP void inner(void) { for (;;) AFTER; }
KEEP void middle(void) { inner(); AFTER; }
KEEP void *outer(void *unused) { middle(); AFTER; return unused; }

static void remove_semaphore(void) { semctl(semaphore, 0, IPC_RMID); }

int main(void) {
    semaphore = semget(IPC_PRIVATE, 1, 0600);
    atexit(remove_semaphore);
    spawn("epoll_wait", in_epoll, NULL);
    spawn("sigtimedwait", in_sigtimedwait, NULL);
    spawn("recv", in_recv, NULL);
    spawn("semop", in_semop, NULL);
    spawn("write", in_write, NULL);
    spawn("loop", event_loop, NULL);
    spawn("busy", outer, NULL);
    say("ready");
    for (char line[64]; fgets(line, sizeof line, stdin) && line[0] != 'q';) {
        int fewest = timeouts[0];
        for (int i = 1; i < 3; i++)
            if (timeouts[i] < fewest) fewest = timeouts[i];
        printf("harm %d %d %d %d\n", harm, fewest, rounds, longest);
        fflush(stdout);
    }
    if (freopen("/dev/null", "w", stderr)) say("leaving");
}
