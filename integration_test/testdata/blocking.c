// One thread for each blocking call. It computes, makes the call, checks that
// it ended as it does when left alone, and starts over.
//
//     blocking plain|sandboxed TIMEOUT_MS CALL...
//
// A sandboxed process dies if it calls restart_syscall. Each line of input is
// answered with "report", and then the rounds and the wrong results of each call.
#include "fixture.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <mqueue.h>
#include <poll.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>

#ifdef SYS__newselect
#define SELECT SYS__newselect
#elif defined SYS_select
#define SELECT SYS_select
#endif

static int ms;
static struct timespec span;
// frozen is span in read-only memory, and wide is span as 64-bit calls take it.
static struct timespec *frozen;
static long long wide[2];
static char byte[1];
static struct iovec vector = {byte, 1};
static sigset_t unsent;
static int semaphore = -1, file, epoll, listener, queue;
// Nothing is ever written to quiet, and nothing read from full.
// Before Linux 6.5, a full stream still takes spliced pages: so those go to full_queue.
static int quiet, full, full_queue, empty_pipe[2], loaded_pipe[2];
static struct sockaddr_un crowded = {AF_UNIX};
static socklen_t crowded_size = sizeof crowded;
static aio_context_t aio;

static int timed(int fd) {
    struct timeval timeout = {ms / 1000, ms % 1000 * 1000};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    return fd;
}

static int connected(int type) {
    int pair[2];
    socketpair(AF_UNIX, type, 0, pair);
    return timed(pair[0]);
}

// A thread that reads a Unix socket holds its lock, so each has one of its own.
static int own_quiet(void) {
    static __thread int fd;
    return fd ? fd : (fd = connected(SOCK_STREAM));
}

static int listening(void) {
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(fd, (struct sockaddr *)&(struct sockaddr_un){AF_UNIX}, sizeof(sa_family_t)) || listen(fd, 0)) abort();
    return timed(fd);
}

static struct timespec *deadline(clockid_t clock, struct timespec *at) {
    clock_gettime(clock, at);
    at->tv_nsec += span.tv_nsec;
    at->tv_sec += span.tv_sec + at->tv_nsec / 1000000000;
    at->tv_nsec %= 1000000000;
    return at;
}
#define AT(clock) deadline(clock, &(struct timespec){0})
#define SPAN (&(struct timespec){span.tv_sec, span.tv_nsec})
#define MESSAGE {.msg_iov = &vector, .msg_iovlen = 1}

static long sleep_in_place(void) {
    struct timespec left = span;
    return nanosleep(&left, &left);
}

static long sticky_ppoll(void) {
    personality(STICKY_TIMEOUTS);
    return syscall(SYS_ppoll, NULL, 0, SPAN, NULL, 8);
}

static long raw_select(const struct timespec *timeout) {
#ifdef SELECT
    // The page holds the same span in microseconds just after it.
    return syscall(SELECT, 0, NULL, NULL, NULL, timeout + 1);
#else
    return syscall(SYS_pselect6, 0, NULL, NULL, NULL, timeout, NULL);
#endif
}

static long connect_to_crowd(void) {
    static int fd;
    if (!fd) fd = timed(socket(AF_UNIX, SOCK_STREAM, 0));
    return connect(fd, (struct sockaddr *)&crowded, crowded_size);
}

static long splice_in(void) {
    int ends[2];
    if (pipe(ends)) abort();
    long result = splice(own_quiet(), NULL, ends[1], NULL, 1, 0);
    int error = errno;
    close(ends[0]);
    close(ends[1]);
    errno = error;
    return result;
}

static long read_timer(void) {
    static int fd;
    if (!fd) fd = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(fd, 0, &(struct itimerspec){.it_value = span}, NULL);
    return read(fd, (char[8]){0}, 8);
}

// ring_enter submits a timeout and waits for it, in one call or in two. It
// returns the number of completions.
static long ring_enter(int together) {
    static __thread struct io_uring_params p;
    static __thread char *rings;
    static __thread struct io_uring_sqe *entry;
    static __thread int fd;
    if (!rings) {
        if ((fd = syscall(SYS_io_uring_setup, 1, &p)) < 0) return errno = ENOSYS, -1;
        rings = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
        entry = mmap(NULL, sizeof *entry, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
    }
    _Atomic unsigned *head = (void *)(rings + p.cq_off.head), *tail = (void *)(rings + p.cq_off.tail);
    *entry = (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (unsigned long)wide, .len = 1};
    ++*(_Atomic unsigned *)(rings + p.sq_off.tail);
    if (!together && syscall(SYS_io_uring_enter, fd, 1, 0, 0, NULL, 0) != 1) return -1;
    long submitted = syscall(SYS_io_uring_enter, fd, together, 1, IORING_ENTER_GETEVENTS, NULL, 0);
    long completions = submitted == together ? (long)(*tail - *head) : -1;
    while (*tail == *head) syscall(SYS_io_uring_enter, fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
    ++*head;
    return completions;
}

static int reopened(void) {
    char path[32];
    sprintf(path, "/proc/self/fd/%d", file);
    return open(path, O_RDWR);
}

static long wait_for_child(void) {
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;) pause();
    }
    return waitpid(child, NULL, 0);
}

static long write_to_full_pipe(void) {
    static char large[1 << 20];
    int ends[2];
    return pipe(ends) ? -1 : write(ends[1], large, sizeof large);
}

// NEVER is the result of a call that has no end.
#define NEVER -9999
#define WHOLE_FILE &(struct flock){.l_type = F_WRLCK}

// Each entry is a name, the result or negated error of the call, and the call.
#define CALLS(X) \
    X(nanosleep, 0, nanosleep(SPAN, NULL)) \
    X(sleep, 0, sleep_in_place()) \
    X(sleep_until, 0, clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, AT(CLOCK_MONOTONIC), NULL)) \
    X(futex, -ETIMEDOUT, syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, SPAN)) \
    X(futex_until, -ETIMEDOUT, syscall(SYS_futex, &(int){0}, FUTEX_WAIT_BITSET_PRIVATE, 0, AT(CLOCK_MONOTONIC), NULL, -1)) \
    X(poll, 0, poll(&(struct pollfd){quiet, POLLIN}, 1, ms)) \
    X(ppoll, 0, syscall(SYS_ppoll, NULL, 0, SPAN, NULL, 8)) \
    X(ppoll_frozen, 0, syscall(SYS_ppoll, NULL, 0, frozen, NULL, 8)) \
    X(ppoll_sticky, 0, sticky_ppoll()) \
    X(pselect, 0, pselect(0, NULL, NULL, NULL, SPAN, NULL)) \
    X(pselect_frozen, 0, syscall(SYS_pselect6, 0, NULL, NULL, NULL, frozen, NULL)) \
    X(select_frozen, 0, raw_select(frozen)) \
    X(epoll_wait, 0, epoll_wait(epoll, &(struct epoll_event){0}, 1, ms)) \
    X(epoll_pwait, 0, epoll_pwait(epoll, &(struct epoll_event){0}, 1, ms, &unsent)) \
    X(epoll_pwait2, 0, syscall(SYS_epoll_pwait2, epoll, &(struct epoll_event){0}, 1, wide, NULL, 8)) \
    X(sigtimedwait, -EAGAIN, sigtimedwait(&unsent, NULL, SPAN)) \
    X(semtimedop, -EAGAIN, semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, SPAN)) \
    X(mq_receive, -ETIMEDOUT, queue < 0 ? (errno = ENOSYS, -1) : mq_timedreceive(queue, (char[1]){0}, 1, NULL, AT(CLOCK_REALTIME))) \
    X(io_getevents, 0, syscall(SYS_io_getevents, aio, 1, 1, &(struct io_event){0}, SPAN)) \
    X(ring_wait, 1, ring_enter(0)) \
    X(ring_submit, 1, ring_enter(1)) \
    X(timerfd, 8, read_timer()) \
    X(accept, -EAGAIN, accept(listener, NULL, NULL)) \
    X(accept4, -EAGAIN, accept4(listener, NULL, NULL, SOCK_CLOEXEC)) \
    X(connect, -EAGAIN, connect_to_crowd()) \
    X(read, -EAGAIN, read(own_quiet(), byte, 1)) \
    X(readv, -EAGAIN, readv(own_quiet(), &vector, 1)) \
    X(preadv2, -EAGAIN, preadv2(own_quiet(), &vector, 1, -1, 0)) \
    X(recv, -EAGAIN, recv(own_quiet(), byte, 1, 0)) \
    X(recvmsg, -EAGAIN, recvmsg(own_quiet(), &(struct msghdr)MESSAGE, 0)) \
    X(recvmmsg, -EAGAIN, recvmmsg(own_quiet(), &(struct mmsghdr){MESSAGE}, 1, 0, NULL)) \
    X(write, -EAGAIN, write(full, byte, 1)) \
    X(writev, -EAGAIN, writev(full, &vector, 1)) \
    X(pwritev2, -EAGAIN, pwritev2(full, &vector, 1, -1, 0)) \
    X(send, -EAGAIN, send(full, byte, 1, 0)) \
    X(sendmsg, -EAGAIN, sendmsg(full, &(struct msghdr)MESSAGE, 0)) \
    X(sendmmsg, -EAGAIN, sendmmsg(full, &(struct mmsghdr){MESSAGE}, 1, 0)) \
    X(sendfile, -EAGAIN, sendfile(full_queue, file, &(off_t){0}, 1)) \
    X(splice_out, -EAGAIN, splice(loaded_pipe[0], NULL, full_queue, NULL, 1, 0)) \
    X(splice_in, -EAGAIN, splice_in()) \
    X(pause, NEVER, pause()) \
    X(sigsuspend, NEVER, sigsuspend(&unsent)) \
    X(sigwaitinfo, NEVER, sigwaitinfo(&unsent, NULL)) \
    X(futex_forever, NEVER, syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, NULL)) \
    X(poll_forever, NEVER, poll(NULL, 0, -1)) \
    X(semop, NEVER, semop(semaphore, &(struct sembuf){0, -1, 0}, 1)) \
    X(flock, NEVER, flock(reopened(), LOCK_EX)) \
    X(fcntl, NEVER, fcntl(reopened(), F_OFD_SETLKW, WHOLE_FILE)) \
    X(waitpid, NEVER, wait_for_child()) \
    X(pipe_read, NEVER, read(empty_pipe[0], byte, 1)) \
    X(pipe_write, NEVER, write_to_full_pipe()) \
    X(eventfd, NEVER, read(eventfd(0, 0), (char[8]){0}, 8)) \
    X(signalfd, NEVER, read(signalfd(-1, &unsent, 0), (char[128]){0}, 128)) \
    X(inotify, NEVER, read(inotify_init(), (char[512]){0}, 512))

#define DEFINE(name, result, call) KEEP static long in_##name(void) { long r = call; AFTER; return r; }
CALLS(DEFINE)

static struct call {
    const char *name;
    long want, (*make)(void);
    _Atomic int rounds, wrong;
} calls[] = {
#define ENTRY(name, result, call) {#name, result, in_##name},
    CALLS(ENTRY)
};

// The rounds of a call that the kernel lacks are -1.
KEEP static void *repeat(void *argument) {
    for (struct call *call = argument;; call->rounds++) {
        for (double start = seconds(); seconds() - start < 100e-6;) {}
        long result = call->make();
        if (result < 0) result = -errno;
        if (result == -ENOSYS && call->rounds == 0) {
            call->rounds = -1;
            return NULL;
        }
        if (result != call->want && call->wrong++ == 0) fprintf(stderr, "%s gave %ld, not %ld\n", call->name, result, call->want);
    }
}

static void remove_semaphore(void) { semctl(semaphore, 0, IPC_RMID); }

static void prepare(void) {
    span = (struct timespec){ms / 1000, ms % 1000 * 1000000};
    wide[0] = span.tv_sec;
    wide[1] = span.tv_nsec;
    frozen = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    frozen[0] = span;
    frozen[1] = (struct timespec){span.tv_sec, span.tv_nsec / 1000};
    mprotect(frozen, 4096, PROT_READ);
    sigaddset(&unsent, SIGUSR1);
    sigprocmask(SIG_BLOCK, &unsent, NULL);
    semaphore = semget(IPC_PRIVATE, 1, 0600);
    atexit(remove_semaphore);
    char name[32];
    sprintf(name, "/blocking-%d", getpid());
    queue = mq_open(name, O_RDWR | O_CREAT, 0600, &(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = 1});
    mq_unlink(name);
    syscall(SYS_io_setup, 1, &aio);
    epoll = epoll_create1(0);
    file = memfd_create("blocking", 0);
    if (pipe(empty_pipe) || pipe(loaded_pipe) || write(loaded_pipe[1], byte, 1) != 1 || write(file, byte, 1) != 1) abort();
    if (flock(file, LOCK_EX) || fcntl(file, F_OFD_SETLK, WHOLE_FILE)) abort();
    quiet = connected(SOCK_STREAM);
    full = connected(SOCK_STREAM);
    while (send(full, byte, 1, MSG_DONTWAIT) == 1) {}
    full_queue = connected(SOCK_DGRAM);
    while (send(full_queue, byte, 1, MSG_DONTWAIT) == 1) {}
    listener = listening();
    getsockname(listening(), (struct sockaddr *)&crowded, &crowded_size);
    while (connect(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), (struct sockaddr *)&crowded, crowded_size) == 0) {}
}

static void forbid_restart(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules})) abort();
}

static struct call *named(const char *name) {
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (!strcmp(calls[i].name, name)) return &calls[i];
    abort();
}

int main(int argc, char **argv) {
    ms = atoi(argv[2]);
    prepare();
    if (!strcmp(argv[1], "sandboxed")) forbid_restart();
    for (int i = 3; i < argc; i++) spawn(argv[i], repeat, named(argv[i]));
    say("ready");
    for (char line[64]; fgets(line, sizeof line, stdin) && line[0] != 'q'; fflush(stdout)) {
        printf("report");
        for (int i = 3; i < argc; i++) printf(" %d %d", named(argv[i])->rounds, named(argv[i])->wrong);
        printf("\n");
    }
    // Removing the semaphore fails the calls that wait on it.
    fclose(stderr);
}
