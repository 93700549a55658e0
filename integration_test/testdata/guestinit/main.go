// guestinit is process 1 of the ARM guest. It runs the tests, says how they
// ended, and turns the machine off.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"unsafe"
)

func main() {
	for dir, kind := range map[string]string{"/proc": "proc", "/dev": "devtmpfs", "/tmp": "tmpfs"} {
		_ = os.MkdirAll(dir, 0o755)
		if err := syscall.Mount(kind, dir, kind, 0, ""); err != nil {
			fmt.Println("mount", dir, err)
		}
	}
	up := [40]byte{0: 'l', 1: 'o', 16: syscall.IFF_UP}
	socket, _ := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	syscall.Syscall(syscall.SYS_IOCTL, uintptr(socket), syscall.SIOCSIFFLAGS, uintptr(unsafe.Pointer(&up)))

	pattern, _ := os.ReadFile("/pattern")
	tests := exec.Command("/tests", "-test.v", "-test.parallel=1", "-test.run="+string(pattern))
	tests.Dir, tests.Stdout, tests.Stderr = "/src/integration_test", os.Stdout, os.Stdout
	tests.Env = []string{"GOSTACK_PREBUILT=/prebuilt", "GOSTACK_NO_SKIP=1"}
	fmt.Println("guest result:", tests.Run())
	syscall.Reboot(syscall.LINUX_REBOOT_CMD_POWER_OFF)
}
