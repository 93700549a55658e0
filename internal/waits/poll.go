package waits

import (
	"slices"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/stack"
)

// epoll leaves what is watched to listSets.
func epoll(call arch.Syscall) *wait {
	fd := int(int32(call.Args[0]))
	w := on(stack.Resource{Kind: stack.WaitEpoll, Descriptor: &fd})
	w.Timed = int32(call.Args[3]) >= 0
	if call.Name == "epoll_pwait2" {
		w.Timed = call.Args[3] != 0
	}
	return w
}

// poll describes the calls that are given a set of descriptors.
func (a *Analysis) poll(p *Process, t *Thread) *wait {
	args := t.Call.Args
	w := &wait{}
	var set []Polled
	switch t.Call.Name {
	case "poll":
		w.Timed = int32(args[2]) >= 0
		set = p.pollSet(args[0], args[1])
	case "ppoll":
		w.Timed = args[2] != 0
		set = p.pollSet(args[0], args[1])
	default:
		w.Timed = args[4] != 0
		set = append(p.selectSet(args[1], args[0], Reading), p.selectSet(args[2], args[0], Writing)...)
		// The third set is for urgent data, and mostly repeats the first.
		known := map[int]bool{}
		for _, polled := range set {
			known[polled.FD] = true
		}
		urgent := p.selectSet(args[3], args[0], Reading)
		set = append(set, slices.DeleteFunc(urgent, func(polled Polled) bool { return known[polled.FD] })...)
	}
	switch {
	case len(set) > 0:
		w.Kind = stack.WaitPoll
	case w.Timed:
		w.Kind = stack.WaitSleep
	}
	for _, polled := range set[:min(len(set), namedInLine)] {
		w.Watching = append(w.Watching, a.file(p, t.TID, polled).Wait)
	}
	w.polled = set
	w.Unlisted = len(set) - len(w.Watching)
	return w
}

// maxPolled is the usual limit on the descriptors of a process.
const maxPolled = 1 << 20

func (p *Process) pollSet(addr, count uint64) []Polled {
	const entrySize = 8
	var set []Polled
	for c := decode.At(p.read(addr, entrySize*int(min(uint32(count), maxPolled))), 0); c.More(); {
		fd := c.Int(4)
		events := c.Uint(4)
		direction := Reading
		if events&unix.POLLIN == 0 {
			direction = Writing
		}
		if fd >= 0 && !c.Failed {
			set = append(set, Polled{FD: int(fd), Direction: direction})
		}
	}
	return set
}

func (p *Process) selectSet(addr, count uint64, direction Direction) []Polled {
	n := int(min(uint32(count), maxPolled))
	bits := p.read(addr, (n+7)/8)
	var set []Polled
	for fd := range min(n, 8*len(bits)) {
		if bits[fd/8]>>(fd%8)&1 != 0 {
			set = append(set, Polled{FD: fd, Direction: direction})
		}
	}
	return set
}
