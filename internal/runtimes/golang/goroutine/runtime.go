// Package goroutine finds the goroutines of a Go program from outside, without
// DWARF or symbols. It learns the layout of the runtime's structures from the
// type descriptors that every Go program carries. It stops and walks nothing.
package goroutine

import (
	"errors"
	"fmt"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
	"gostack/internal/format/pclntab"
	"gostack/internal/source"
)

// A Program is a module with a Go runtime, loaded in some process.
type Program struct {
	Arch  *arch.Arch
	File  *elffile.File
	Table *pclntab.Table
	Bias  uint64
	// Read reads the process's memory, and returns how many bytes it could.
	Read     func(p []byte, addr uint64) int
	Mappings func() source.Mappings
}

// A Runtime is the Go runtime of one process.
type Runtime struct {
	Program
	layout
	// allgs and allm are the addresses of variables that look like those.
	// Whichever leads to the most at the time is the real one.
	allgs, allm []uint64
	reasonsAt   uint64
	reasons     map[byte]string
}

// ErrStarting means that the runtime has no goroutine yet.
var ErrStarting = errors.New("its list of goroutines was not found; it may not have started yet")

// Open reads a program's runtime. Call it under elffile.Guard.
func Open(p Program) (*Runtime, error) {
	r := &Runtime{Program: p, reasons: map[byte]string{}}
	if err := r.learnLayout(); err != nil {
		return nil, err
	}
	if r.findLists(); len(r.allgs) == 0 {
		return nil, ErrStarting
	}
	r.findReasons()
	return r, nil
}

func (p *Program) word() uint64 { return uint64(p.Arch.Word) }

// bytes returns n bytes of memory, or nil.
func (p *Program) bytes(addr, n uint64) []byte {
	data := make([]byte, n)
	if addr == 0 || p.Read(data, addr) < len(data) {
		return nil
	}
	return data
}

// pointer returns the word at an address, or 0.
func (p *Program) pointer(addr uint64) uint64 { return p.at(p.bytes(addr, p.word()), 0) }

// at returns the word at an offset into data, or 0.
func (p *Program) at(data []byte, offset uint64) uint64 {
	return decode.Uint(data, offset, p.Arch.Word)
}

// maxText bounds a wait reason, or a label's key or value.
const maxText = 1024

// text returns the Go string whose header starts data.
func (p *Program) text(header []byte) string {
	return string(p.bytes(p.at(header, 0), min(p.at(header, p.word()), maxText)))
}

// findReasons finds runtime.waitReasonStrings, whose numbering changes with
// each release but whose start has not.
func (r *Runtime) findReasons() {
	const second, third = "GC assist marking", "IO wait"
	w := r.word()
	data := r.bytes(r.Table.Data.Start+r.Bias, min(r.Table.Data.End-r.Table.Data.Start, maxScan))
	for at := uint64(0); at+6*w <= uint64(len(data)); at += w {
		if r.at(data, at+3*w) == uint64(len(second)) && r.at(data, at+5*w) == uint64(len(third)) &&
			r.text(data[at+2*w:]) == second {
			r.reasonsAt = r.Table.Data.Start + r.Bias + at
			return
		}
	}
}

// Values of runtime.g's status. Debuggers rely on them, so they do not change.
const (
	statusIdle      = 0
	statusRunning   = 2
	statusSyscall   = 3
	statusWaiting   = 4
	statusDead      = 6
	statusCopystack = 8
	statusLeaked    = 10
	statusDeadExtra = 11
	statusScan      = 0x1000
)

var statusNames = map[uint32]string{
	0: "idle", 1: "runnable", 2: "running", 3: "syscall", 4: "waiting", 8: "copystack", 9: "preempted", 10: "leaked",
}

// StatusName returns the runtime's word for a status.
func StatusName(status uint32) string {
	if name, known := statusNames[status&^statusScan]; known {
		return name
	}
	return fmt.Sprintf("status %d", status)
}

// State returns what the runtime's own traceback prints in brackets.
func (r *Runtime) State(g *G) string {
	if g.status != statusWaiting && g.status != statusLeaked || g.reason == 0 || r.reasonsAt == 0 {
		return StatusName(g.status)
	}
	reason, known := r.reasons[g.reason]
	if !known {
		reason = r.text(r.bytes(r.reasonsAt+2*r.word()*uint64(g.reason), 2*r.word()))
		r.reasons[g.reason] = reason
	}
	if g.status == statusLeaked {
		return reason + " (leaked)"
	}
	return reason
}
