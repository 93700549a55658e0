// hard MODE: frames that are hard to walk or to name.
#include "fixture.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

KEEP __attribute__((noreturn)) void rest(void) {
    say("ready");
    for (;;) pause();
}

KEEP void handler(int signal) { rest(); }

KEEP void first_handler(int signal) {
    raise(SIGUSR2);
    AFTER;
}

static void on(int signal, void (*function)(int), int flags) {
    stack_t other = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    sigaltstack(&other, NULL);
    sigaction(signal, &(struct sigaction){.sa_handler = function, .sa_flags = flags}, NULL);
}

KEEP void interrupted(void) {
    raise(SIGUSR1);
    AFTER;
}

// The byte before faulty belongs to another function, as does the byte after
// the call that ends last_call.
void faulty(void), bare(void (*)(void));
#if defined __x86_64__ || defined __i386__
#ifdef __x86_64__
#define BARE "push %rbx\n sub $48, %rsp\n call *%rdi\n add $48, %rsp\n pop %rbx\n"
#else
#define BARE "push %ebx\n sub $40, %esp\n call *48(%esp)\n add $40, %esp\n pop %ebx\n"
#endif
__asm__(".text\n .type before, @function\n before: .cfi_startproc\n push $0\n .cfi_adjust_cfa_offset 64\n hlt\n .cfi_endproc\n .size before, .-before\n"
        ".globl faulty\n .type faulty, @function\n faulty: .cfi_startproc\n ud2\n .cfi_endproc\n .size faulty, .-faulty\n"
        ".globl bare\n bare: " BARE "ret\n");
#else
KEEP void faulty(void) { __builtin_trap(); }
KEEP void bare(void (*function)(void)) { function(); AFTER; }
#endif

KEEP void last_call(void) { rest(); }

KEEP __attribute__((cold)) void complain(void) {
    say("ready");
    pause();
    AFTER;
}

KEEP int partly_cold(int rare) {
    if (rare) {
        complain(); // in partly_cold
        puts("never");
        complain();
    }
    return getpid() + 1;
}

KEEP void call_null(void (*function)(void)) { function(); AFTER; }

KEEP void *clock_watcher(void *unused) {
    for (struct timespec now;;) clock_gettime(CLOCK_MONOTONIC, &now);
    return unused;
}

// Makes the first fetch from the PLT fault, and so stops inside a stub.
static char *stubs;
KEEP void stub_handler(int signal) {
    static const char ready[] = "ready\n";
    static long (*volatile direct)(long, ...);
    if (!signal) {
        direct = dlsym(RTLD_DEFAULT, "syscall");
        return;
    }
    direct(SYS_mprotect, stubs, 4096, PROT_READ | PROT_EXEC);
    direct(SYS_write, 1, ready, 6);
    for (;;) direct(SYS_ppoll, 0, 0, 0, 0);
}
KEEP void through_stub(void) { getppid(); AFTER; }

// Moves the program's text to anonymous memory, as huge-page libraries do.
static int move_text(struct dl_phdr_info *info, size_t size, void *unused) {
    for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++) {
        if (p->p_type != PT_LOAD || !(p->p_flags & PF_X)) continue;
        char *start = (char *)((info->dlpi_addr + p->p_vaddr) & ~4095ul);
        size_t length = (char *)(info->dlpi_addr + p->p_vaddr + p->p_memsz) - start;
        char *copy = mmap(NULL, length, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(copy, length, MADV_HUGEPAGE);
        if (mremap(memcpy(copy, start, length), length, length, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start) abort();
    }
    return 1;
}

typedef void (*entry)(void (*)(void));
static entry second_copy;
KEEP void between_copies(void) { second_copy(rest); AFTER; }

int main(int argc, char **argv) {
#define MODE(name) if (strcmp(argv[1], name) == 0)
    MODE("signal") on(SIGUSR1, handler, 0), interrupted();
    MODE("siginfo") on(SIGUSR1, handler, SA_SIGINFO), interrupted();
    MODE("altstack") on(SIGUSR1, handler, SA_ONSTACK), interrupted();
    MODE("nested") on(SIGUSR1, first_handler, 0), on(SIGUSR2, handler, SA_ONSTACK), interrupted();
    MODE("fault") on(SIGILL, handler, 0), faulty();
    MODE("null") on(SIGSEGV, handler, 0), call_null(NULL);
    MODE("noreturn") last_call();
    MODE("assembly") bare(rest);
    MODE("cold") partly_cold(argc);
    MODE("vdso") spawn("busy", clock_watcher, NULL), rest();
    MODE("moved") dl_iterate_phdr(move_text, NULL), last_call();
    MODE("plt") {
        stub_handler(0);
        on(SIGSEGV, stub_handler, 0);
        stubs = (char *)strtoul(argv[2], NULL, 0);
        mprotect(stubs, 4096, PROT_READ);
        if (argc > 3) ((void (*)(void))stubs)();
        through_stub();
    }
    MODE("library") ((entry)dlsym(dlopen(argv[2], RTLD_NOW), "library_entry"))(rest);
#ifdef __GLIBC__
    MODE("twice") {
        // Once more as data, below the others.
        mmap(NULL, 1 << 16, PROT_READ, MAP_PRIVATE, open(argv[2], O_RDONLY), 0);
        second_copy = dlsym(dlmopen(LM_ID_NEWLM, argv[2], RTLD_NOW), "library_entry");
        entry first_copy = dlsym(dlopen(argv[2], RTLD_NOW), "library_entry");
        mmap(NULL, 1 << 16, PROT_READ, MAP_PRIVATE, open(argv[2], O_RDONLY), 0);
        first_copy(between_copies);
    }
#endif
    MODE("memfd") {
        int fd = memfd_create("in memory", MFD_CLOEXEC), file = open(argv[2], O_RDONLY);
        char block[4096];
        for (ssize_t n; (n = read(file, block, sizeof block)) > 0 && write(fd, block, n) == n;) {}
        fexecve(fd, argv + 2, environ);
    }
    AFTER;
    return 1;
}
