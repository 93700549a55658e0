package procfs

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// Filtered reports, from a thread's status, whether seccomp limits its calls.
func (f Fields) Filtered() bool { return f.Number("Seccomp") != 0 }

// Capable reports, from a thread's status, whether it has a capability in effect.
func (f Fields) Capable(capability int) bool { return f.mask("CapEff")&(1<<capability) != 0 }

// A SignalSet has bit n-1 set for signal n.
type SignalSet uint64

// Has reports whether a signal is in the set. 0 never is.
func (s SignalSet) Has(signal unix.Signal) bool { return signal > 0 && s&(1<<(signal-1)) != 0 }

// Signals returns one of the sets in a thread's status, such as SigCgt.
func (f Fields) Signals(name string) SignalSet { return SignalSet(f.mask(name)) }

func (f Fields) mask(name string) uint64 {
	bits, _ := strconv.ParseUint(f.Get(name), 16, 64)
	return bits
}

// PermitsAny reports, from a thread's status, whether it may use any capability.
func (f Fields) PermitsAny() bool { return f.mask("CapPrm") != 0 }
