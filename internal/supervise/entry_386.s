// entry is described in inherited.go. It leaves the stack as the kernel made it.

#include "textflag.h"

TEXT ·entry(SB), NOSPLIT|NOFRAME, $0
	MOVL	$8, SI // the size of a signal set
	MOVL	$0, CX // nothing is changed
	MOVL	$0, BX
	LEAL	·maskAtStart(SB), DX
	MOVL	$175, AX // rt_sigprocmask
	INT	$0x80
	LEAL	·actionsAtStart(SB), DX
next:
	INCL	BX
	MOVL	$174, AX // rt_sigaction
	INT	$0x80
	ADDL	$20, DX
	CMPL	BX, $64
	JNE	next
	MOVB	$1, ·entered(SB)
	JMP	_rt0_386_linux(SB)
