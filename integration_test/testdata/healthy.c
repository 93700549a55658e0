// healthy MODE [DIR]: programs that look deadlocked to a careless eye, and are not.
#include "fixture.h"

#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>

pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int ends[2];

static void work(void) { for (volatile int i = 0; i < 2000; i++) {} }
KEEP void *idle(void *unused) { pause(); return unused; }

KEEP void *lock_once(void *unused) {
    pthread_mutex_lock(&turn);
    usleep(20);
    pthread_mutex_unlock(&turn);
    return unused;
}

KEEP void *lock_always(void *unused) { for (;;) lock_once(unused); }

// A holder is gone soon after it was seen.
KEEP void *start_and_join(void *unused) { for (;;) pthread_join(spawn("brief", lock_once, unused), NULL); }

KEEP void *broadcast(void *unused) {
    for (pthread_mutex_lock(&turn);; pthread_cond_wait(&changed, &turn)) {
        pthread_cond_broadcast(&changed);
        work();
        usleep(20); // On a single core, the others would never find the mutex held.
    }
}

// Parent and child each wait for the other, on a pipe and on a file's lock, but never both at once.
static void converse(const char *directory) {
    int back[2];
    char byte = 0;
    if (pipe(ends) || pipe(back) || chdir(directory)) exit(1);
    int child = fork() == 0;
    allow_tracing();
    int lock = open("lock", O_RDWR | O_CREAT, 0600);
    if (!child) say("ready");
    if (child && write(back[1], &byte, 1) != 1) exit(1);
    while (read(child ? ends[0] : back[0], &byte, 1) == 1) {
        flock(lock, LOCK_EX);
        if (write(child ? back[1] : ends[1], &byte, 1) != 1) exit(1);
        usleep(20);
        flock(lock, LOCK_UN);
    }
}

static void note(int signal) { if (write(ends[1], "", 1) != 1) _exit(1); }

// A process that hides from its own user has the other end of the pipe. The
// reader has kept that end too.
static void hidden_writer(int orphan) {
    int hidden[2];
    char byte;
    if (pipe(ends) || pipe(hidden)) exit(1);
    if (fork() == 0) {
        if (orphan && fork() != 0) _exit(0);
        prctl(PR_SET_DUMPABLE, 0);
        close(hidden[1]);
        pause();
    }
    close(hidden[1]);
    if (read(hidden[0], &byte, 1) != 0 || (orphan && wait(NULL) < 0)) exit(1);
    say("ready");
    exit(read(ends[0], &byte, 1));
}

// A thread holds a priority-inheritance mutex, and waits on a word of its own stack.
KEEP void local_semaphore(void) {
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&turn, &kind);
    struct { sem_t done; pthread_mutex_t *volatile held; } local = {.held = &turn};
    sem_init(&local.done, 0, 0);
    pthread_mutex_lock(local.held);
    say("ready");
    sem_wait(&local.done);
}

// Two processes share a mutex, and each is process 1 of a namespace of its own.
static void two_namespaces(void) {
    pthread_mutex_t *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(shared, &kind);
    pthread_mutex_lock(shared);
    if (unshare(CLONE_NEWPID)) exit(1);
    if (fork() == 0) {
        say("ready");
        pthread_mutex_lock(shared);
    }
    pause();
}

#ifdef __x86_64__
// From glibc 2.43, pthread_join waits while a state in the thread's descriptor
// is 2. This does the same with the descriptor of whichever glibc is there:
// that state lies 0x358 bytes after the id.
KEEP void pthread_join_as_in_2_43(pthread_t thread) {
    const int id_at = 0x2d0, joinable = 2, wait_bitset = 9, realtime = 256;
    int *state = (int *)((char *)thread + id_at + 0x358);
    *state = joinable;
    syscall(SYS_futex, state, wait_bitset | realtime, joinable, NULL, NULL, -1);
    AFTER;
}

// In a PID namespace thread 2 waits for the main thread, which joins thread 3.
static void new_join(void) {
    pthread_mutex_lock(&turn);
    spawn("second", lock_once, NULL);
    pthread_t third = spawn("third", idle, NULL);
    say("ready");
    pthread_join_as_in_2_43(third);
}
#endif

int main(int argc, char **argv) {
#define MODE(name) if (strcmp(argv[1], name) == 0)
    MODE("mutex") for (int i = 0; i < 6; i++) spawn("locker", lock_always, NULL);
    MODE("churn") for (int i = 0; i < 4; i++) spawn("starter", start_and_join, NULL);
    MODE("condition") for (int i = 0; i < 4; i++) spawn("caster", broadcast, NULL);
    MODE("converse") converse(argv[2]);
    MODE("real-time") {
        char byte;
        signal(SIGRTMIN + 1, note);
        if (pipe(ends) == 0) say("ready");
        return read(ends[0], &byte, 1);
    }
    MODE("hidden-child") hidden_writer(0);
    MODE("hidden-orphan") hidden_writer(1);
    MODE("local-semaphore") local_semaphore();
    MODE("two-namespaces") two_namespaces();
#ifdef __x86_64__
    MODE("new-join") new_join();
#endif
    say("ready");
    pause();
}
