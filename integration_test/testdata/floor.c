// floor PID: the bare system calls of a safe dump, one thread at a time. It
// walks, names and prints nothing.
#include "fixture.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

static char buffer[16 << 10];

static void peek(int tasks, const char *tid, const char *name) {
    char path[300];
    snprintf(path, sizeof path, "%s/%s", tid, name);
    int fd = openat(tasks, path, O_RDONLY);
    if (read(fd, buffer, 1024) <= 0) exit(1);
    close(fd);
}

int main(int argc, char **argv) {
    snprintf(buffer, sizeof buffer, "/proc/%s/task", argv[1]);
    DIR *tasks = opendir(buffer);
    for (struct dirent *entry; (entry = readdir(tasks));) {
        pid_t tid = atoi(entry->d_name);
        if (tid == 0) continue;
        peek(dirfd(tasks), entry->d_name, "stat");
        peek(dirfd(tasks), entry->d_name, "syscall");
        struct user_regs_struct regs;
        if (ptrace(PTRACE_SEIZE, tid, 0, 0) || ptrace(PTRACE_INTERRUPT, tid, 0, 0) || waitpid(tid, NULL, __WALL) != tid ||
            ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&regs, sizeof regs}))
            return 1;
        process_vm_readv(tid, &(struct iovec){buffer, sizeof buffer}, 1, &(struct iovec){(void *)regs.rsp, sizeof buffer}, 1, 0);
        ptrace(PTRACE_DETACH, tid, 0, 0);
    }
}
