// A thread waits on a second stack that lies above its own. The argument says
// how it got there: by assembly with a table, by makecontext, or by a signal.
#include "fixture.h"

#include <ucontext.h>

void on_stack(void (*function)(void), char *top);
__asm__(".text\n.globl on_stack\n.type on_stack,%function\n"
#if defined(__x86_64__)
        "on_stack: .cfi_startproc\n"
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp,-16\n"
        "mov %rsp,%rbp; .cfi_def_cfa_register rbp\n"
        "mov %rsi,%rsp; call *%rdi; ud2\n"
#elif defined(__i386__)
        "on_stack: .cfi_startproc\n"
        "push %ebp; .cfi_def_cfa_offset 8; .cfi_offset ebp,-8\n"
        "mov %esp,%ebp; .cfi_def_cfa_register ebp\n"
        "mov 12(%ebp),%esp; call *8(%ebp); ud2\n"
#elif defined(__aarch64__)
        "on_stack: .cfi_startproc\n"
        "stp x29,x30,[sp,-16]!; .cfi_def_cfa_offset 16; .cfi_offset 29,-16; .cfi_offset 30,-8\n"
        "mov x29,sp; .cfi_def_cfa_register 29\n"
        "mov sp,x1; blr x0; brk 0\n"
#else
        ".thumb_func\non_stack: .cfi_startproc\n"
        "push {r7,lr}; .cfi_def_cfa_offset 8; .cfi_offset 7,-8; .cfi_offset 14,-4\n"
        "mov r7,sp; .cfi_def_cfa_register 7\n"
        "mov sp,r1; blx r0; udf 0\n"
#endif
        ".cfi_endproc\n.size on_stack,.-on_stack");

enum { SIZE = 1 << 16 };
static const char *mode;

KEEP void upstairs(void) {
    say("ready");
    for (;;) pause();
}

KEEP void handler(UNUSED int number) { upstairs(); AFTER; }

KEEP void *downstairs(void *room) {
    if (!strcmp(mode, "context")) {
        static ucontext_t context;
        getcontext(&context);
        context.uc_stack = (stack_t){.ss_sp = room, .ss_size = SIZE};
        makecontext(&context, upstairs, 0);
        setcontext(&context);
    } else if (!strcmp(mode, "signal")) {
        sigaltstack(&(stack_t){.ss_sp = room, .ss_size = SIZE}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
        raise(SIGUSR1);
    } else {
        on_stack(upstairs, (char *)room + SIZE);
    }
    return NULL;
}

int main(int argc, char **argv) {
    _Alignas(16) char room[SIZE];
    mode = argc > 1 ? argv[1] : "";
    pthread_join(spawn("hopper", downstairs, room), NULL);
}
