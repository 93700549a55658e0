package goroutine

import (
	"fmt"
	"slices"

	"gostack/internal/format/decode"
)

// A Case is one channel that a goroutine is parked on.
type Case struct {
	Channel uint64
	Sends   bool
	// Element is the type of its values, or "" if that has no name that we can read.
	Element          string
	Length, Capacity uint64
	// Fires is when a timer will send on it, on the monotonic clock, or 0.
	Fires int64

	sudog, elementType, timer uint64
	timerDue                  int64
}

// sudogLayout describes runtime.sudog, which is a goroutine in one queue.
type sudogLayout struct{ size, g, channel, previous, nextCase uint64 }

// channelLayout describes runtime.hchan.
type channelLayout struct {
	size, length, capacity, elementType, firstSender, firstReceiver uint64
	// timer is 0 before Go 1.23.
	timer uint64
}

func (r *Runtime) learnSudog(s Struct) sudogLayout {
	word := r.word()
	layout := sudogLayout{size: s.Size, g: s.Offset("g", word), previous: s.Offset("prev", word), nextCase: s.Offset("waitlink", word)}
	if s.Field("c").Type.Kind() != KindStruct {
		layout.channel = s.Offset("c", word)
		return layout
	}
	// Go 1.26 keeps the address twice, and hides one of the two from the collector.
	layout.channel = s.Inner("c").Inner("maybeTraceablePtr").Offset("vu", word)
	return layout
}

func (r *Runtime) learnChannel(s Struct) channelLayout {
	word := r.word()
	layout := channelLayout{
		size: s.Size, length: s.Offset("qcount", word), capacity: s.Offset("dataqsiz", word), elementType: s.Offset("elemtype", word),
		firstSender: s.Inner("sendq").Offset("first", word), firstReceiver: s.Inner("recvq").Offset("first", word),
	}
	if s.Has("timer") {
		layout.timer = s.Offset("timer", word)
	}
	return layout
}

// maxCases is the runtime's own limit on a select.
const maxCases = 1 << 16

// readCases follows the sudogs of all goroutines in step, so that each round is a few reads.
func (w *Waits) readCases(readings []Reading) {
	var open []*Reading
	var sudogs []uint64
	for i := range readings {
		if r := &readings[i]; r.Waiting() && r.waiting != 0 {
			open = append(open, r)
			sudogs = append(sudogs, r.waiting)
		}
	}
	for len(open) > 0 {
		for i, data := range w.readEach(spansOf(sudogs, w.sudog.size)) {
			sudogs[i] = w.addCase(open[i], sudogs[i], data)
		}
		kept := 0
		for i, next := range sudogs {
			if next != 0 {
				open[kept] = open[i]
				sudogs[kept] = next
				kept++
			}
		}
		open = open[:kept]
		sudogs = sudogs[:kept]
	}
	w.readChannels(readings)
}

// addCase adds a sudog's channel to a goroutine, and returns the next sudog or 0.
func (w *Waits) addCase(r *Reading, sudog uint64, data []byte) uint64 {
	// A list that runs in a circle soon meets the sudog in its middle again.
	circular := len(r.cases) > 0 && r.cases[len(r.cases)/2].sudog == sudog
	if w.at(data, w.sudog.g) != r.Addr || circular || len(r.cases) == maxCases {
		r.cases = nil
		r.damage = fmt.Errorf("the runtime's list of the waits of goroutine %d is damaged", r.ID)
		return 0
	}
	// Since Go 1.26, a wait for a lock has a sudog too.
	channel := w.at(data, w.sudog.channel)
	if channel == 0 {
		return 0
	}
	r.cases = append(r.cases, Case{Channel: channel, sudog: sudog})
	return w.at(data, w.sudog.nextCase)
}

func (w *Waits) readChannels(readings []Reading) {
	var addrs []uint64
	for i := range readings {
		for _, c := range readings[i].cases {
			addrs = append(addrs, c.Channel)
		}
	}
	slices.Sort(addrs)
	addrs = slices.Compact(addrs)
	channels := w.gather(spansOf(addrs, w.channel.size))
	for i := range readings {
		r := &readings[i]
		for j := range r.cases {
			at, _ := slices.BinarySearch(addrs, r.cases[j].Channel)
			if !w.parseChannel(&r.cases[j], channels[at]) {
				r.damage = fmt.Errorf("a channel of goroutine %d is damaged", r.ID)
			}
		}
	}
}

// parseChannel reports whether data is a channel.
func (w *Waits) parseChannel(c *Case, data []byte) bool {
	c.Length = w.at(data, w.channel.length)
	c.Capacity = w.at(data, w.channel.capacity)
	c.elementType = w.at(data, w.channel.elementType)
	if w.channel.timer != 0 {
		c.timer = w.at(data, w.channel.timer)
	}
	sender := w.at(data, w.channel.firstSender)
	receiver := w.at(data, w.channel.firstReceiver)
	c.Sends = sender != 0 && (receiver == 0 || w.headOf(c.sudog) == sender)
	return c.elementType != 0 && c.Length <= c.Capacity
}

// headOf returns the first sudog of a queue. A sudog does not say whether it
// sends, so this decides where a select waits on both queues of one channel.
func (w *Waits) headOf(sudog uint64) uint64 {
	const longestQueue = 256
	for range longestQueue {
		previous := w.pointer(sudog + w.sudog.previous)
		if previous == 0 {
			break
		}
		sudog = previous
	}
	return sudog
}

func (w *Waits) onChannels(r *Reading, site Site) (Block, error) {
	switch {
	case r.damage != nil:
		return Block{}, r.damage
	case r.waiting == 0:
		return Block{Kind: Forever}, nil
	case len(r.cases) == 0 || site.kind == OnChannel && len(r.cases) > 1:
		return Block{}, fmt.Errorf("the runtime's list of the waits of goroutine %d is damaged", r.ID)
	}
	for i := range r.cases {
		c := &r.cases[i]
		if site.kind == OnChannel {
			c.Sends = site.sends
		}
		c.Element = w.elementName(c.elementType)
		if c.Element == "time.Time" && !c.Sends {
			c.Fires = w.fires(c)
		}
	}
	return Block{Kind: site.kind, Cases: r.cases}, nil
}

func (w *Waits) elementName(descriptor uint64) string {
	name, known := w.elements[descriptor]
	if !known {
		name = w.TypeAt(descriptor).Name()
		w.elements[descriptor] = name
	}
	return name
}

// int64At returns a time that a structure has at an offset.
func int64At(data []byte, offset uint64) int64 { return int64(decode.Uint(data, offset, 8)) }
