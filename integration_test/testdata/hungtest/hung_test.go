package hungtest

import (
	"fmt"
	"syscall"
	"testing"
)

func TestThatHangs(t *testing.T) {
	syscall.RawSyscall(syscall.SYS_PRCTL, 0x59616d61, ^uintptr(0), 0) // PR_SET_PTRACER, for Yama
	fmt.Println("ready")
	<-make(chan int) // hangs here
}
