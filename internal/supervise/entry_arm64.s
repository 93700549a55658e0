// entry is described in inherited.go. It leaves the stack as the kernel made it.

#include "textflag.h"

TEXT ·entry(SB), NOSPLIT|NOFRAME, $0
	MOVD	$8, R3 // the size of a signal set
	MOVD	$0, R1 // nothing is changed
	MOVD	$0, R0
	MOVD	$·maskAtStart(SB), R2
	MOVD	$135, R8 // rt_sigprocmask
	SVC
	MOVD	$·actionsAtStart(SB), R2
	MOVD	$0, R4
next:
	ADD	$1, R4
	MOVD	R4, R0
	MOVD	$134, R8 // rt_sigaction
	SVC
	ADD	$32, R2
	CMP	$64, R4
	BNE	next
	MOVD	$1, R0
	MOVB	R0, ·entered(SB)
	JMP	_rt0_arm64_linux(SB)
