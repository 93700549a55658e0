// With arguments, this sets up an unusual process and runs them in it. Without,
// it prints all that a process inherits.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

extern char **environ;

static void set_up(void) {
    int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGUSR1, SIGALRM, SIGTSTP, SIGTTOU, SIGURG, SIGXFSZ, 40, 63};
    for (unsigned i = 0; i < sizeof ignored / sizeof *ignored; i++)
        signal(ignored[i], SIG_IGN);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGUSR2);
    sigaddset(&blocked, 41);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = 200;
    setrlimit(RLIMIT_NOFILE, &files);
    prctl(PR_SET_TIMERSLACK, 123456);
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1);
    umask(027);
    fcntl(0, F_SETFL, O_NONBLOCK);
    fcntl(2, F_SETFL, O_NONBLOCK);
    for (int fd = 3; fd < 16; fd += 2)
        dup2(0, fd);
}

static void print_signals(void) {
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int s = 1; s <= 64; s++) {
        struct sigaction action;
        if (sigaction(s, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            printf("ignored %d\n", s);
        if (sigismember(&blocked, s) == 1)
            printf("blocked %d\n", s);
    }
}

static void print_scheduling(void) {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    printf("cpus %d\ntimer slack %d\n", CPU_COUNT(&cpus), prctl(PR_GET_TIMERSLACK));
    // struct sched_attr has the policy, the nice value and the time slice.
    unsigned attributes[12] = {0};
    syscall(SYS_sched_getattr, 0, attributes, sizeof attributes, 0);
    for (int i = 0; i < 12; i++)
        printf("scheduling %u\n", attributes[i]);
}

int main(int argc, char **argv) {
    if (argc > 1) {
        set_up();
        execv(argv[1], argv + 1);
        return 1;
    }
    print_signals();
    print_scheduling();
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;
        getrlimit(resource, &limit);
        printf("limit %d: %llu %llu\n", resource, (unsigned long long)limit.rlim_cur, (unsigned long long)limit.rlim_max);
    }
    for (int fd = 0; fd < 200; fd++)
        if (fcntl(fd, F_GETFL) >= 0)
            printf("descriptor %d: %o\n", fd, fcntl(fd, F_GETFL));
    int death_signal, subreaper;
    prctl(PR_GET_PDEATHSIG, &death_signal);
    prctl(PR_GET_CHILD_SUBREAPER, &subreaper);
    printf("death signal %d, subreaper %d, umask %o\n", death_signal, subreaper, umask(0));
    printf("group %d, session %d, personality %x\n", getpgrp(), getsid(0), personality(0xffffffff));
    for (char **variable = environ; *variable; variable++)
        puts(*variable);
    return 0;
}
