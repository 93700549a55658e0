// entry is described in inherited.go. It leaves the stack as the kernel made it.

#include "textflag.h"

TEXT ·entry(SB), NOSPLIT|NOFRAME, $0
	MOVW	$8, R3 // the size of a signal set
	MOVW	$0, R1 // nothing is changed
	MOVW	$0, R0
	MOVW	$·maskAtStart(SB), R2
	MOVW	$175, R7 // rt_sigprocmask
	SWI	$0
	MOVW	$·actionsAtStart(SB), R2
	MOVW	$0, R4
next:
	ADD	$1, R4
	MOVW	R4, R0
	MOVW	$174, R7 // rt_sigaction
	SWI	$0
	ADD	$20, R2
	CMP	$64, R4
	BNE	next
	MOVW	$1, R0
	MOVB	R0, ·entered(SB)
	B	_rt0_arm_linux(SB)
