// An event loop that is never woken. Its arguments are the call to wait in (epoll,
// poll or select), a path for a Unix socket, how many eventfds to add, and how many
// times more an epoll set is to have each of those.
#include "fixture.h"
#include <arpa/inet.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/un.h>

static struct pollfd set[200000];
static int size;

// With no other event than an error, unread data does not end the wait.
static int watch(int fd) {
    if (fd < 0) abort();
    set[size++] = (struct pollfd){fd, POLLPRI};
    return fd;
}

static int watch_input(int fd) {
    watch(fd);
    set[size - 1].events = POLLIN;
    return fd;
}

static int epoll_of(struct pollfd *members, int count) {
    int fd = epoll_create1(0);
    for (int i = 0; i < count; i++) epoll_ctl(fd, EPOLL_CTL_ADD, members[i].fd, &(struct epoll_event){members[i].events});
    return fd;
}

static int connect_to(void *address, socklen_t length) {
    int fd = socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    if (connect(fd, address, length)) abort();
    return fd;
}

static int listen_on(void *address, socklen_t length) {
    int fd = socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    if (bind(fd, address, length) || listen(fd, 64) || getsockname(fd, address, &length)) abort();
    return fd;
}

// A member is a file under a number, and outlasts that number while the file is
// open. So a set can be far larger than the limit on descriptors.
static void add_again(int epoll, struct pollfd *members, int count, int times) {
    for (int number = epoll + 1; number <= epoll + times; number++) {
        for (int i = 0; i < count; i++) {
            if (dup2(members[i].fd, number) < 0 || epoll_ctl(epoll, EPOLL_CTL_ADD, number, &(struct epoll_event){EPOLLIN})) abort();
        }
        close(number);
    }
}

int main(int argc UNUSED, char **argv) {
    int ends[2];
    if (pipe(ends)) abort();
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_NAME, "writer");
        close(ends[0]);
        if (write(ends[1], "", 1) == 1) pause();
    }
    close(ends[1]);
    char byte;
    if (read(watch_input(ends[0]), &byte, 1) != 1) abort();
    watch_input(syscall(SYS_pidfd_open, child, 0));
    timerfd_settime(watch_input(timerfd_create(CLOCK_MONOTONIC, 0)), 0, &(struct itimerspec){{90}, {7200}}, NULL);

    struct sockaddr_in port = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int listener = watch(listen_on(&port, sizeof port));
    for (int i = 0; i < 10; i++) {
        int client = connect_to(&port, sizeof port);
        int accepted = watch(accept(listener, NULL, NULL));
        if (i == 9 && (write(client, "hello", 5) != 5 || recv(accepted, &byte, 1, MSG_PEEK) != 1)) abort();
    }
    connect_to(&port, sizeof port);
    poll(&(struct pollfd){listener, POLLIN}, 1, -1);

    struct sockaddr_un path = {AF_UNIX};
    strncpy(path.sun_path, argv[2], sizeof path.sun_path - 1);
    watch_input(epoll_of(&(struct pollfd){listen_on(&path, sizeof path), POLLIN}, 1));

    int extra = atoi(argv[3]);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    for (int i = 0; i < extra; i++) watch_input(eventfd(0, 0));

    int epoll = strcmp(argv[1], "epoll") ? -1 : epoll_of(set, size);
    add_again(epoll, set + size - extra, extra, atoi(argv[4]));
    printf("ready %d %d\n", ntohs(port.sin_port), child);
    fflush(stdout);
    for (;;) {
        if (epoll >= 0) {
            epoll_wait(epoll, &(struct epoll_event){0}, 1, -1);
        } else if (!strcmp(argv[1], "poll")) {
            poll(set, size, -1);
        } else {
            fd_set inputs, urgent;
            FD_ZERO(&inputs);
            FD_ZERO(&urgent);
            for (int i = 0; i < size; i++) FD_SET(set[i].fd, set[i].events == POLLIN ? &inputs : &urgent);
            select(FD_SETSIZE, &inputs, NULL, &urgent, NULL);
        }
    }
}
