// Package event turns the name given to --event into the attributes of perf
// events, or says why this machine or this user cannot have them. It samples nothing.
package event

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/format/perfevent"
	"gostack/internal/source/perfring"
	"gostack/internal/target"
)

// A kind is a form of name.
type kind uint8

const (
	counter kind = iota
	tracepoint
	systemCall
	call
	write
)

// An Event is something to sample at.
type Event struct {
	// Name is the one that the profile shows.
	Name string
	// Every is how many there are to a sample.
	Every int64

	kind kind
	// subject is the system call, function or variable.
	subject string
	attr    perfevent.Attr
}

// A Trigger is a perf event to open. Filter, unless "", is a tracepoint's condition.
type Trigger struct {
	Attr   perfevent.Attr
	Filter string
}

// Parse reads an event's name, and asks the machine nothing. With an every of 0
// it chooses one that suits the event.
func Parse(name string, every int64) (*Event, error) {
	e := &Event{Name: name, Every: every}
	prefix, subject, qualified := strings.Cut(name, ":")
	e.subject = subject
	switch {
	case !qualified:
		if err := e.chooseCounter(); err != nil {
			return nil, err
		}
	case subject == "" || prefix == "":
		return nil, errors.New("want a name on both sides of the colon")
	case prefix == "syscall":
		e.kind = systemCall
	case prefix == "call":
		e.kind = call
	case prefix == "write":
		e.kind = write
	default:
		e.kind = tracepoint
	}
	if e.Every == 0 {
		e.Every = e.usualEvery()
	}
	e.attr.Sample = uint64(e.Every)
	return e, nil
}

func (e *Event) chooseCounter() error {
	found, known := perfevent.CounterNamed(e.Name)
	if !known {
		var near nearNames
		for _, c := range perfevent.Counters() {
			near.offer(e.Name, c.Names[0])
		}
		return fmt.Errorf("there is no such event%s", near.or("want one of perf's, such as page-faults, or GROUP:TRACEPOINT, syscall:NAME, call:FUNCTION or write:VARIABLE"))
	}
	e.Name = found.Names[0]
	e.attr = perfevent.Attr{Type: found.Type, Config: found.Config}
	if e.isHardware() {
		// What a virtual machine's guest does has no stack in our target.
		e.attr.Bits = unix.PerfBitExcludeGuest
	}
	if e.attr.IsClock() {
		return errors.New("that is time, which --mode cpu samples")
	}
	return nil
}

// usualEvery keeps a busy thread to some thousands of samples a second. The
// numbers are primes, so that no loop keeps step with them.
func (e *Event) usualEvery() int64 {
	switch {
	case e.kind != counter:
		return 1
	case e.Name == "page-faults" || e.Name == "minor-faults":
		return 31
	case !e.isHardware():
		return 1
	case strings.HasSuffix(e.Name, "misses"):
		return 100_003
	}
	return 10_000_019
}

func (e *Event) isHardware() bool { return e.kind == counter && e.attr.Type != unix.PERF_TYPE_SOFTWARE }

// InProgram reports whether the event is at an address, and so only for the
// program that a process runs now.
func (e *Event) InProgram() bool { return e.kind == call || e.kind == write }

// AlsoInKernel reports whether some of the events happen in the kernel.
func (e *Event) AlsoInKernel() bool { return e.kind != call }

func (e *Event) onlyInKernel() bool {
	return e.kind == tracepoint || e.kind == systemCall || slices.Contains([]string{"context-switches", "cpu-migrations"}, e.Name)
}

// Check tries the event on our own thread, and must come before Triggers.
func (e *Event) Check(seesKernel bool) (err error) {
	if e.onlyInKernel() && !seesKernel {
		return errors.New("it happens in the kernel, so it needs " + perfring.ForKernel)
	}
	if !seesKernel {
		e.attr.Bits |= unix.PerfBitExcludeKernel
	}
	trial := e.attr
	switch e.kind {
	case tracepoint:
		e.attr.Type = unix.PERF_TYPE_TRACEPOINT
		e.attr.Config, err = tracepointID(e.Name)
		return err
	case systemCall:
		// The tracepoints of single calls miss those of 32-bit programs.
		e.attr.Type = unix.PERF_TYPE_TRACEPOINT
		e.attr.Config, err = tracepointID("raw_syscalls:sys_enter")
		return err
	case call, write:
		const anyAddress = 1 << 16
		trial = e.breakpoint(anyAddress, 4)
	case counter:
	}
	return e.Explain(perfring.Try(trial))
}

// Explain puts an error of opening the event in words.
func (e *Event) Explain(err error) error {
	absent := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.ENODEV) || errors.Is(err, unix.EINVAL)
	switch {
	case err == nil:
		return nil
	case e.InProgram() && errors.Is(err, unix.ENOSPC):
		return errors.New("the processor has too few free breakpoints; a debugger may hold some")
	case e.InProgram() && absent:
		return errors.New("it needs hardware breakpoints and Linux 5.13, which this machine does not offer")
	case e.isHardware() && absent:
		return errors.New("this machine has no such hardware counter, and a virtual one often has none; try --mode cpu")
	}
	return perfring.Explain(err)
}

// Triggers returns what to open on each thread of a process.
func (e *Event) Triggers(in *target.Target) ([]Trigger, error) {
	switch e.kind {
	case call, write:
		return e.breakpoints(in)
	case systemCall:
		filter, err := callFilter(e.subject, in.Image().Arch())
		return []Trigger{{Attr: e.attr, Filter: filter}}, err
	case counter, tracepoint:
	}
	return []Trigger{{Attr: e.attr}}, nil
}

// PerArchitecture reports whether Triggers holds only for programs of the architecture that it was given.
func (e *Event) PerArchitecture() bool { return e.kind == systemCall }
