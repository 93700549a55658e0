// entry is described in inherited.go. It leaves the stack as the kernel made it.

#include "textflag.h"

TEXT ·entry(SB), NOSPLIT|NOFRAME, $0
	MOVQ	$8, R10 // the size of a signal set
	MOVQ	$0, SI // nothing is changed
	MOVQ	$0, DI
	LEAQ	·maskAtStart(SB), DX
	MOVQ	$14, AX // rt_sigprocmask
	SYSCALL
	LEAQ	·actionsAtStart(SB), DX
next:
	INCQ	DI
	MOVQ	$13, AX // rt_sigaction
	SYSCALL
	ADDQ	$32, DX
	CMPQ	DI, $64
	JNE	next
	MOVB	$1, ·entered(SB)
	JMP	_rt0_amd64_linux(SB)
