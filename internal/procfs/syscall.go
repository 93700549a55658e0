package procfs

import (
	"bytes"
	"strconv"
	"strings"
)

// Syscall is a syscall file: where a blocked thread entered the kernel.
type Syscall struct {
	// Blocked is false for a running thread, of which the file says nothing.
	Blocked bool
	// Number is negative outside a system call, as in a page fault.
	Number int64
	Args   [6]uint64
	SP, PC uint64
}

// Syscall reads the syscall file of a thread, given a task directory.
func (d Dir) Syscall(tid int) (Syscall, error) {
	var buffer [256]byte
	line, err := d.ReadLine(strconv.Itoa(tid)+"/syscall", buffer[:])
	return ParseSyscall(line), err
}

// ParseSyscall parses a syscall file.
func ParseSyscall(line []byte) Syscall {
	first, rest, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" 0x"))
	number, err := strconv.ParseInt(string(first), 10, 64)
	if err != nil {
		return Syscall{}
	}
	var values [8]uint64
	n := 0
	for ; len(rest) > 0 && n < len(values); n++ {
		var field []byte
		field, rest, _ = bytes.Cut(rest, []byte(" 0x"))
		values[n], _ = strconv.ParseUint(string(field), 16, 64)
	}
	if n < 2 {
		return Syscall{}
	}
	s := Syscall{Blocked: true, Number: number, SP: values[n-2], PC: values[n-1]}
	copy(s.Args[:], values[:n-2])
	return s
}

// Channel returns the kernel function in which a thread sleeps, or "".
func (d Dir) Channel(tid int) string {
	var buffer [128]byte
	name, _ := d.ReadLine(strconv.Itoa(tid)+"/wchan", buffer[:])
	if string(name) == "0" {
		return ""
	}
	return string(name)
}

// KernelStack returns the kernel functions of a thread, innermost first.
func (d Dir) KernelStack(tid int) ([]string, error) {
	data, err := d.Read(strconv.Itoa(tid) + "/stack")
	var functions []string
	for line := range strings.Lines(string(data)) {
		_, symbol, _ := strings.Cut(strings.TrimSpace(line), "] ")
		if name, _, ok := strings.Cut(symbol, "+"); ok {
			functions = append(functions, name)
		}
	}
	return functions, err
}
