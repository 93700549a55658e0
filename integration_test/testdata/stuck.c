// stuck MODE [DIR]: waits of every kind, deadlocked or not.
#include "fixture.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER, crowded[4];
pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
sem_t tokens;
static pthread_barrier_t both;
static pthread_t first_thread;
static const char *directory;

KEEP void *left_first(void *timed) {
    pthread_mutex_lock(&left);
    pthread_barrier_wait(&both);
    if (timed) pthread_mutex_timedlock(&right, &(struct timespec){time(NULL) + 3600});
    pthread_mutex_lock(&right);
    return NULL;
}

KEEP void *right_first(void *unused) {
    pthread_mutex_lock(&right);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&left);
    return unused;
}

static void two_mutexes(int type, int protocol, int robust, void *timed) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutexattr_setrobust(&attributes, robust);
    pthread_mutex_init(&left, &attributes);
    pthread_mutex_init(&right, &attributes);
    pthread_barrier_init(&both, NULL, 3);
    spawn("one", left_first, timed);
    spawn("two", right_first, NULL);
    pthread_barrier_wait(&both);
}

KEEP void *lock_left(void *unused) { pthread_mutex_lock(&left); return unused; }
KEEP void *lock_twice(void *unused) { lock_left(unused); return lock_left(unused); }
KEEP void *join_first(void *unused) { pthread_join(first_thread, NULL); return unused; }

// Takes two of the crowded mutexes, always in order.
KEEP void *contend(void *seed) {
    for (unsigned state = (unsigned long)seed;;) {
        int low = rand_r(&state) % 3, high = low + 1 + rand_r(&state) % (3 - low);
        pthread_mutex_lock(&crowded[low]);
        pthread_mutex_lock(&crowded[high]);
        if (state % 8 == 0) usleep(10);
        pthread_mutex_unlock(&crowded[low]);
        pthread_mutex_unlock(&crowded[high]);
    }
}

// Two of these take turns to wait for each other, with the roles reversed each time.
KEEP void *take_turns(void *which) {
    static pthread_mutex_t ring[3];
    static volatile int started;
    int at = (long)which;
    pthread_mutex_lock(&ring[at]);
    for (__sync_fetch_and_add(&started, 1); started < 2;) {}
    for (;; at = (at + 1) % 3) {
        pthread_mutex_lock(&ring[(at + 1) % 3]);
        pthread_mutex_unlock(&ring[at]);
    }
}

static void contention(void) {
    for (long i = 0; i < 12; i++) spawn("contender", contend, (void *)i);
    for (long i = 0; i < 2; i++) spawn("turns", take_turns, (void *)i);
}

static void lock_file(const char *kind, const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    if (strcmp(kind, "ofd") == 0)
        fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK, .l_start = 10, .l_len = 10});
    else
        flock(fd, LOCK_EX);
}

KEEP void *idle(void *unused) { pause(); return unused; }
static void ignore(int signal) {}

static void two_files(const char *kind) {
    pthread_barrier_t *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(shared, &attributes, 2);
    int child = fork() == 0;
    allow_tracing();
    if (child && strcmp(kind, "flock-helper") == 0) spawn("helper", idle, NULL);
    if (child && strcmp(kind, "flock-alarm") == 0) signal(SIGALRM, ignore), alarm(3600);
    lock_file(kind, child ? "b" : "a");
    pthread_barrier_wait(shared);
    if (!child) say("ready");
    lock_file(kind, child ? "a" : "b");
}

static void full_pipe(int with_reader) {
    static char large[1 << 20];
    int ends[2];
    if (pipe(ends)) return;
    pid_t child = fork();
    allow_tracing();
    if (child == 0) _exit(write(ends[1], large, sizeof large) < 0);
    if (with_reader && fork() == 0) allow_tracing(), pause();
    close(ends[1]);
    say("ready");
    waitpid(child, NULL, 0);
}

KEEP void *on_condition(void *unused) { pthread_mutex_lock(&right); pthread_cond_wait(&condition, &right); return unused; }
KEEP void *on_semaphore(void *unused) { sem_wait(&tokens); return unused; }
KEEP void *on_sleep(void *unused) { nanosleep(&(struct timespec){3600}, NULL); return unused; }
KEEP void *on_read(void *fd) { return (void *)(long)read((long)fd, &(char){0}, 1); }
KEEP void *on_poll(void *fd) { return (void *)(long)poll(&(struct pollfd){(long)fd, POLLIN}, 1, 3600000); }
KEEP void *on_accept(void *fd) { return (void *)(long)accept((long)fd, NULL, NULL); }
KEEP void *on_child(void *unused) { wait(NULL); return unused; }
KEEP void *on_file(void *unused) { lock_file("flock", "a"); return unused; }
KEEP void *on_timed(void *unused) { pthread_mutex_timedlock(&left, &(struct timespec){time(NULL) + 3600}); return unused; }
KEEP void *on_fifo(void *unused) { return (void *)(long)open("fifo", O_RDONLY); }

static void every_wait(void) {
    int ends[2], pair[2], locked[2];
    if (chdir(directory) || mkfifo("fifo", 0600) || pipe(ends) || pipe(locked) || socketpair(AF_UNIX, SOCK_STREAM, 0, pair)) return;
    if (fork() == 0) {
        prctl(PR_SET_NAME, "peer");
        lock_file("flock", "a");
        close(locked[1]);
        pause();
    }
    close(ends[1]), close(pair[1]), close(locked[1]);
    on_read((void *)(long)locked[0]);
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    long server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(server, (void *)&address, sizeof address) || listen(server, 1) || getsockname(server, (void *)&address, &(socklen_t){sizeof address}) ||
        connect(client, (void *)&address, sizeof address) || accept(server, NULL, NULL) < 0)
        return;
    pthread_mutex_lock(&left);
    sem_init(&tokens, 0, 0);
    first_thread = spawn("sleep", on_sleep, NULL);
    spawn("join", join_first, NULL);
    spawn("mutex", lock_left, NULL);
    spawn("timed", on_timed, NULL);
    spawn("condition", on_condition, NULL);
    spawn("semaphore", on_semaphore, NULL);
    spawn("pipe", on_read, (void *)(long)ends[0]);
    spawn("unix", on_read, (void *)(long)pair[0]);
    spawn("tcp", on_poll, (void *)client);
    spawn("accept", on_accept, (void *)server);
    spawn("child", on_child, NULL);
    spawn("file", on_file, NULL);
    spawn("fifo", on_fifo, NULL);
    printf("port %d\n", ntohs(address.sin_port));
    fflush(stdout);
}

KEEP void *spinning(void *unused) { for (;;) AFTER; }
#ifdef __x86_64__
// It makes the call itself, so that its stack is the same awake as asleep.
KEEP void *ticking(void *unused) {
    static const struct timespec tick = {.tv_nsec = 50000000};
    for (;;) {
        long call = SYS_nanosleep;
        __asm__ volatile("syscall" : "+a"(call) : "D"(&tick), "S"(0L) : "rcx", "r11", "memory");
    }
}
#else
KEEP void *ticking(void *unused) { for (;;) usleep(50000); }
#endif
KEEP void descend(int left) { if (left) descend(left - 1); else usleep(10000); AFTER; }
KEEP void *wandering(void *unused) { for (int i = 0;; i++) descend(i % 1000); }

int main(int argc, char **argv) {
#define MODE(name) if (strcmp(argv[1], name) == 0)
    directory = argv[2];
    MODE("mutexes") two_mutexes(PTHREAD_MUTEX_DEFAULT, PTHREAD_PRIO_NONE, 0, NULL);
    MODE("recursive") two_mutexes(PTHREAD_MUTEX_RECURSIVE, PTHREAD_PRIO_NONE, 0, NULL);
    MODE("robust") two_mutexes(PTHREAD_MUTEX_DEFAULT, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST, NULL);
    MODE("inherit") two_mutexes(PTHREAD_MUTEX_DEFAULT, PTHREAD_PRIO_INHERIT, 0, NULL);
    if (strncmp(argv[1], "inherit-", 8) == 0) { // the rest names another mode
        pthread_mutexattr_t attributes;
        pthread_mutexattr_init(&attributes);
        pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
        pthread_mutex_init(&left, &attributes);
        argv[1] += 8;
    }
    MODE("timed") two_mutexes(PTHREAD_MUTEX_DEFAULT, PTHREAD_PRIO_NONE, 0, argv);
    MODE("twice") spawn("one", lock_twice, NULL);
    MODE("abandoned") pthread_join(spawn("gone", lock_left, NULL), NULL), spawn("one", lock_left, NULL);
    MODE("forked") { // the child's main thread holds the mutex, under its parent's id
        lock_left(NULL);
        if (fork()) pause();
        allow_tracing();
        spawn("one", lock_left, NULL);
    }
    MODE("join") lock_left(NULL), first_thread = spawn("one", lock_left, NULL), say("ready"), join_first(NULL);
    MODE("contention") contention();
    MODE("both") contention(), two_mutexes(PTHREAD_MUTEX_DEFAULT, PTHREAD_PRIO_NONE, 0, NULL);
    if (strncmp(argv[1], "flock", 5) == 0 || strcmp(argv[1], "ofd") == 0) two_files(argv[1]);
    MODE("pipe") full_pipe(0);
    MODE("pipe-reader") full_pipe(1);
    if (strncmp(argv[1], "own-pipe", 8) == 0) {
        int ends[2];
        MODE("own-pipe-handler") signal(SIGUSR1, ignore);
        if (pipe(ends) == 0) say("ready"), on_read((void *)(long)ends[0]);
    }
    MODE("waits") every_wait();
    MODE("watch") spawn("spinning", spinning, NULL), spawn("ticking", ticking, NULL), spawn("wandering", wandering, NULL);
    MODE("memory") say("ready"), getchar(), memset(mmap(NULL, 30 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 30 << 20);
    say("ready");
    pause();
}
