// awkward MODE: processes that are hard to capture.
#include "fixture.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <ucontext.h>

KEEP void rest(void) {
    for (;;) pause();
}

KEEP void *bystander(void *unused) { rest(); AFTER; return unused; }
KEEP void *spinner(void *unused) { for (;;) AFTER; return unused; }

static volatile long received, sum;
static void count(int signal, siginfo_t *info, void *context) {
    __sync_fetch_and_add(&received, 1);
    __sync_fetch_and_add(&sum, info->si_value.sival_int);
}

// A child sends numbered signals until its input says stop.
static void signals(void) {
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = count, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
    spawn("busy", spinner, NULL);
    spawn("bystander", bystander, NULL);
    pid_t parent = getpid();
    long *sent = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fork() == 0) {
        fcntl(0, F_SETFL, O_NONBLOCK);
        for (char byte; read(0, &byte, 1) < 0; usleep(20))
            for (int i = 0; i < 3; i++)
                if (sigqueue(parent, SIGRTMIN, (union sigval){.sival_int = sent[0] % 1000}) == 0) sent[1] += sent[0]++ % 1000;
        sent[2] = 1;
        _exit(0);
    }
    say("ready");
    for (double quiet = 0; !sent[2] || (received < sent[0] && quiet < 20); quiet += sent[2] * 0.001) usleep(1000);
    printf("signals %ld %ld %ld %ld\n", sent[0], sent[1], received, sum);
}

KEEP void forker(void) {
    if (vfork() == 0) {
        say("ready");
        pause();
    }
    AFTER;
}

static void *brief(void *unused) { return unused; }
KEEP void *churn(void *unused) {
    for (;;) pthread_join(spawn("brief", brief, NULL), NULL);
    return unused;
}

KEEP int recurse(int left) {
    if (left == 0) say("ready"), rest();
    int result = recurse(left - 1);
    AFTER;
    return result + 1;
}

KEEP void on_heap(void) { say("ready"); rest(); AFTER; }

static void heap_stack(void) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = malloc(65536), .ss_size = 65536};
    context.uc_link = NULL;
    makecontext(&context, on_heap, 0);
    setcontext(&context);
}

KEEP void with_array(int size) {
    volatile char array[size];
    array[0] = 0;
    say("ready");
    epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
    array[1] = array[0];
}
KEEP void above_array(int size) { with_array(size); AFTER; }

// The pages above this thread's stack wait for a handler that never comes.
static void userfault(void) {
    int fd = syscall(SYS_userfaultfd, 0);
    char *area = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(area, 0, 1 << 19);
    struct uffdio_register range = {{(unsigned long)area, 1 << 20}, UFFDIO_REGISTER_MODE_MISSING};
    if (ioctl(fd, UFFDIO_API, &(struct uffdio_api){UFFD_API}) || ioctl(fd, UFFDIO_REGISTER, &range)) say("unsupported ready"), exit(0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, area, 1 << 19);
    pthread_create(&(pthread_t){0}, &attributes, bystander, NULL);
}

// without NUMBER COMMAND...: runs a command with one system call forbidden.
static void without(int number, char **command) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter})) exit(99);
    execv(command[0], command);
}

KEEP void smash(void) {
    void **record = __builtin_frame_address(0);
    record[0] = record;
    say("ready");
    rest();
    AFTER;
}
KEEP void above_smash(void) { smash(); AFTER; }

int main(int argc, char **argv) {
#define MODE(name) if (strcmp(argv[1], name) == 0)
    MODE("signals") return signals(), 0;
    MODE("without") without(atoi(argv[2]), argv + 3);
    MODE("vfork") spawn("bystander", bystander, NULL), forker();
    MODE("deep") return recurse(100000);
    MODE("heap") heap_stack();
    MODE("array") above_array(argc * 1000);
    MODE("smash") above_smash();
    MODE("userfault") userfault();
    MODE("churn") spawn("churn", churn, NULL), spawn("churn", churn, NULL);
    MODE("orphans") spawn("bystander", bystander, NULL), say("ready"), pthread_exit(NULL);
    MODE("exit") {
        for (int i = 0; i < 100; i++) spawn("bystander", bystander, NULL);
        say("ready");
        _exit(usleep(atoi(argv[2])));
    }
    say("ready");
    rest();
    AFTER;
}
