package live

import (
	"testing"

	"gostack/internal/arch"
)

// The cases follow restart_syscall(2) and the kernel's futex and poll code.
func TestWhichCallsResumeThroughRestartSyscall(t *testing.T) {
	const word, time, left, private = 0x1000, 0x2000, 0x3000, 128
	for _, c := range []struct {
		name string
		args [6]uint64
		want resumption
	}{
		{"nanosleep", [6]uint64{time, left}, restartCall},
		{"nanosleep", [6]uint64{time, time}, eitherCall},
		{"clock_nanosleep", [6]uint64{0, 0, time, 0}, restartCall},
		{"clock_nanosleep", [6]uint64{1, 1, time, 0}, sameCall},
		{"poll", [6]uint64{word, 1, 500}, restartCall},
		{"poll", [6]uint64{word, 1, 0xffffffff}, eitherCall},
		{"futex", [6]uint64{word, private, 0, 0}, sameCall},
		{"futex", [6]uint64{word, private, 0, time}, restartCall},
		{"futex", [6]uint64{word, private | 256 | 9, 0, time}, eitherCall},
		{"futex", [6]uint64{word, private | 6, 0, time}, sameCall},
		{"futex", [6]uint64{word, private | 11}, disturbed},
		{"syscall_999", [6]uint64{}, disturbed},
	} {
		if got := resumptionOf(arch.Syscall{Name: c.name, Args: c.args}); got != c.want {
			t.Errorf("%s%#x: got %d, want %d", c.name, c.args, got, c.want)
		}
	}
}
