package perfdata

import (
	"cmp"
	"errors"
	"iter"
	"math"
	"slices"
	"time"
	"unsafe"

	"gostack/internal/format/perfevent"
)

// maxQueued bounds the bytes that wait for their turn. Two rounds of 256 CPUs
// with perf's default rings fit.
const maxQueued = 256 << 20

// A queued record owns the bytes that it points into.
type queued struct {
	perfevent.Record
	data []byte
}

func (e *queued) size() int { return cap(e.data) + int(unsafe.Sizeof(*e)) }

// A queue puts records in order of time. perf empties the ring of each CPU in
// turn, and marks the end of each such round. A record may be older than some
// of the round before its own, but not than any of the round before that.
type queue struct {
	deliver func(*queued)
	limit   int

	waiting []*queued
	bytes   int
	// spare has the entries that can be used again, the large apart from the small.
	spare [2][]*queued
	// latest is the latest time so far, and settled what that was when the last round ended.
	latest, settled uint64
	// overflowed is set once records had to be delivered before their turn was certain.
	overflowed bool
}

func sizeClass(size int) int {
	const small = 1024
	if size <= small {
		return 0
	}
	return 1
}

// entry returns an entry with a copy of a record, for the caller to decode and then add or drop.
func (q *queue) entry(record []byte) *queued {
	spare := &q.spare[sizeClass(len(record))]
	if len(*spare) == 0 {
		return &queued{data: slices.Clone(record)}
	}
	e := (*spare)[len(*spare)-1]
	*spare = (*spare)[:len(*spare)-1]
	e.data = append(e.data[:0], record...)
	return e
}

func (q *queue) drop(e *queued) {
	class := sizeClass(len(e.data))
	q.spare[class] = append(q.spare[class], e)
}

// hasRoom reports whether adding an entry would deliver none.
func (q *queue) hasRoom(e *queued) bool { return q.bytes+e.size() <= q.limit }

func (q *queue) add(e *queued) {
	q.waiting = append(q.waiting, e)
	q.bytes += e.size()
	q.latest = max(q.latest, e.Time)
	if q.bytes > q.limit {
		q.sort()
		// Records without times are in order as they come.
		q.overflowed = q.overflowed || q.latest != 0
		q.deliverFirst((len(q.waiting) + 1) / 2)
	}
}

func (q *queue) endRound() {
	q.release(q.settled)
	q.settled = q.latest
}

// release delivers the records up to a time.
func (q *queue) release(until uint64) {
	q.sort()
	n := slices.IndexFunc(q.waiting, func(e *queued) bool { return e.Time > until })
	if n < 0 {
		n = len(q.waiting)
	}
	q.deliverFirst(n)
}

func (q *queue) sort() {
	slices.SortStableFunc(q.waiting, func(a, b *queued) int { return cmp.Compare(a.Time, b.Time) })
}

func (q *queue) deliverFirst(n int) {
	for _, e := range q.waiting[:n] {
		q.deliver(e)
		q.bytes -= e.size()
		q.drop(e)
	}
	q.waiting = slices.Delete(q.waiting, 0, n)
}

// A ringFile is one file of a directory, while the files are merged.
type ringFile struct {
	*stream
	next func() ([]byte, bool)
	err  error
	// reached is the latest time in the file so far.
	reached uint64
}

func (f *ringFile) records(yield func([]byte) bool) {
	err := f.each(func(record []byte) error {
		if !yield(record) {
			return errStopped
		}
		return nil
	})
	if !errors.Is(err, errStopped) {
		f.err = err
	}
}

// merge reads the files of a directory side by side. They have no rounds, but
// each is what one ring held, and so in order but for a record that interrupted
// the writing of another. take queues a record, and returns its time.
func (q *queue) merge(streams []*stream, take func(*stream, []byte) (uint64, error)) error {
	const disorder = uint64(time.Millisecond)
	var files []*ringFile
	for _, s := range streams {
		f := &ringFile{stream: s}
		next, stop := iter.Pull(f.records)
		defer stop()
		f.next = next
		files = append(files, f)
	}
	for taken := 1; len(files) > 0; taken++ {
		behind := slices.MinFunc(files, func(a, b *ringFile) int { return cmp.Compare(a.reached, b.reached) })
		// Sorting takes time, so it waits until the queue may have doubled.
		if taken > len(q.waiting)/2 && behind.reached > disorder {
			q.release(behind.reached - disorder)
			taken = 0
		}
		record, more := behind.next()
		if behind.err != nil {
			return behind.err
		}
		if !more {
			files = slices.DeleteFunc(files, func(f *ringFile) bool { return f == behind })
			continue
		}
		at, err := take(behind.stream, record)
		if err != nil {
			return err
		}
		behind.reached = max(behind.reached, at)
	}
	return nil
}

func (q *queue) flush() { q.release(math.MaxUint64) }
