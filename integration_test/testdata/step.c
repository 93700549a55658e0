// Single-steps a child through a function, from its first instruction to its
// ret. At each step it leaves the child stopped and untraced, prints "at PID",
// and waits for a line.
#include "fixture.h"

#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#ifdef __x86_64__
#define PC(r) r.rip
#define SP(r) r.rsp
#else
#define PC(r) r.eip
#define SP(r) r.esp
#endif

KEEP int stepped(int a, int b) {
    volatile int local[40];
    local[a] = a * b;
    return local[a] + b;
}

KEEP void caller(void) {
    raise(SIGSTOP);
    stepped(3, 4);
    AFTER;
}

static struct user_regs_struct step(pid_t child) {
    struct user_regs_struct regs;
    int status;
    do { // job control adds stops of its own
        ptrace(PTRACE_SINGLESTEP, child, 0, 0);
        if (waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status)) exit(1);
    } while (status >> 8 != SIGTRAP);
    ptrace(PTRACE_GETREGS, child, 0, &regs);
    return regs;
}

static void seize(pid_t child) {
    if (ptrace(PTRACE_SEIZE, child, 0, 0) || waitpid(child, NULL, 0) < 0) exit(1);
}

int main(void) {
    pid_t child = fork();
    if (child == 0) {
        allow_tracing();
        caller();
        _exit(0);
    }
    waitpid(child, NULL, WUNTRACED);
    seize(child);
    struct user_regs_struct regs;
    do regs = step(child);
    while ((unsigned long)PC(regs) != (unsigned long)stepped);
    for (unsigned long entry_sp = SP(regs); (unsigned long)SP(regs) <= entry_sp; regs = step(child)) {
        // The child is still under its SIGSTOP, so it stays where it is.
        ptrace(PTRACE_DETACH, child, 0, 0);
        printf("at %d\n", child);
        fflush(stdout);
        if (getchar() == EOF) break;
        seize(child);
    }
    kill(child, SIGKILL);
    say("done");
}
