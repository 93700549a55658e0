package leaks

import "iter"

// maxCases is the most that a select can have.
const maxCases = 1 << 16

// field returns a word of the copy of the heap, or 0.
func (in *instant) field(addr, offset uint64) uint64 {
	return in.at(in.copied(addr+offset, in.word), 0)
}

// sudogsOf iterates over the records by which a goroutine waits on channels, with
// the channel of each. It has one for each channel that is not nil.
func (in *instant) sudogsOf(g *g) iter.Seq2[uint64, uint64] {
	return func(yield func(sudog, channel uint64) bool) {
		sudog := in.field(g.addr, in.g.waiting)
		for range maxCases {
			channel := in.field(sudog, in.sudog.channel)
			if sudog == 0 || !yield(sudog, channel) || channel == 0 {
				return
			}
			sudog = in.field(sudog, in.sudog.waitLink)
		}
	}
}

// copyQueueHeads notes which sudogs are first on their channels. The copy of
// the heap does not show that, since most channels count as having no pointers.
func (in *instant) copyQueueHeads() error {
	var sudogs, channels []uint64
	for i := range in.goroutines {
		g := &in.goroutines[i]
		cases := 0
		for sudog, channel := range in.sudogsOf(g) {
			// A semaphore's sudog has no channel, and a goroutine that can run may be changing its own.
			if channel == 0 || !g.waiting() {
				break
			}
			cases++
			if cases == maxCases {
				return damaged("the sudogs of the goroutine at %#x form a cycle", g.addr)
			}
			if in.field(sudog, in.sudog.prev) == 0 {
				sudogs = append(sudogs, sudog)
				channels = append(channels, channel)
			}
		}
	}
	in.queueHeads = make(map[uint64]bool, len(sudogs))
	size := max(in.firstReceiver, in.firstSender) + in.word
	for i, data := range in.readEach(in.still.ReadAt, channels, size) {
		if in.at(data, in.firstReceiver) == sudogs[i] || in.at(data, in.firstSender) == sudogs[i] {
			in.queueHeads[sudogs[i]] = true
		}
	}
	return nil
}

// channelWait returns nil if some sudog is off its channel. Whoever has taken
// it off will wake the goroutine, and may have dropped the channel already.
func (in *instant) channelWait(g *g) (*wait, error) {
	w := &wait{}
	for sudog, channel := range in.sudogsOf(g) {
		if in.field(sudog, in.sudog.g) != g.addr {
			return nil, damaged("the goroutine at %#x has a sudog that is not its own", g.addr)
		}
		if !in.queueHeads[sudog] && in.field(in.field(sudog, in.sudog.prev), in.sudog.next) != sudog {
			return nil, nil
		}
		w.objects = append(w.objects, channel, sudog)
	}
	return w, nil
}
