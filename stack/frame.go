package stack

import (
	"fmt"
	"strconv"
	"strings"
)

// A Frame is one call. A call that the compiler inlined has a frame of its
// own, with the same PC as the frame after it.
type Frame struct {
	PC       Address `json:"pc"`
	Function string  `json:"function"`
	File     string  `json:"file"`
	Line     int     `json:"line"`
	Module   string  `json:"module"`
	// Offset is PC less the module's Start.
	Offset  Address `json:"offset"`
	Inlined bool    `json:"inlined"`
	FoundBy Method  `json:"found_by"`
	// Guessed is set on a frame that was found ByGuess, and on every frame that
	// was reached through one. Such a call may have returned long ago.
	Guessed bool `json:"guessed,omitempty"`
	// Exact is set when PC is the next instruction to run. Otherwise it is a
	// return address, and belongs to the call just before it.
	Exact bool `json:"exact,omitempty"`
	// Signal marks the frame that the kernel pushed to call a signal handler.
	Signal bool `json:"signal,omitempty"`
	// Language is set on a frame of an interpreter or a virtual machine. Such a
	// frame comes before the native frame that runs it, and has that frame's PC.
	Language Language `json:"language,omitempty"`
	// Own is set on a frame of the user's own code, as opposed to that of a
	// runtime, the system or a dependency.
	Own bool `json:"own,omitempty"`
	// StartLine is the line on which the function is declared, if that is known.
	StartLine int `json:"start_line,omitempty"`
	// FunctionOffset is the Offset at which a function without a name starts,
	// if that is known. It stands in for the name when frames are added up.
	FunctionOffset Address `json:"function_offset,omitempty"`
	// Omitted is set on a frame that is no call, but stands for so many native
	// frames that were left out of the middle of a stack.
	Omitted int `json:"omitted,omitempty"`
}

// Method says how a frame was found from the one before it.
type Method string

// The ways to find a frame.
const (
	ByRegisters    Method = "registers"
	ByCFI          Method = "cfi"
	ByGoTable      Method = "go"
	ByExidx        Method = "exidx"
	ByFramePointer Method = "fp"
	ByLeaf         Method = "leaf"
	ByCode         Method = "code"
	BySignal       Method = "signal"
	BySwitch       Method = "switch"
	ByRuntime      Method = "runtime"
	ByGuess        Method = "guess"
	ByKernel       Method = "kernel"
	ByOmission     Method = "omission"
)

// End says why a walk ended. Only Complete means that the stack is whole.
type End string

// The reasons for a walk to end.
const (
	Complete        End = "complete"
	Depth           End = "depth"
	BadFramePointer End = "bad-frame-pointer"
	Unreadable      End = "unreadable"
	NoProgress      End = "no-progress"
	NoUnwindInfo    End = "no-unwind-info"
	MissingRegister End = "missing-register"
	NotCaptured     End = "not-captured"
)

// An Address is encoded as a hex string, since JSON numbers lose bits past 2^53.
type Address uint64

// String returns the address as 0x followed by hex digits.
func (a Address) String() string { return "0x" + strconv.FormatUint(uint64(a), 16) }

// MarshalText implements encoding.TextMarshaler.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Address) UnmarshalText(text []byte) error {
	digits, prefixed := strings.CutPrefix(string(text), "0x")
	n, err := strconv.ParseUint(digits, 16, 64)
	if !prefixed || err != nil {
		return fmt.Errorf("%.40q is not a hex address", text)
	}
	*a = Address(n)
	return nil
}
