package perfring

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"gostack/internal/format/perfevent"
)

// A Ring is the buffer of an event. Other events on the same CPU may write to it too.
type Ring struct {
	// FD is the event's descriptor, which becomes readable as the ring fills.
	FD      int
	mapped  []byte
	control *unix.PerfEventMmapPage
	data    []byte
	// tail is where the next record starts, and head where the last Look found the end.
	tail, head uint64
	// joined holds a record that wraps around the end of data.
	joined []byte
}

// Map maps the ring of an event, and takes over its descriptor even if that
// fails. size is a power of two. EPERM means that too little memory may be locked.
func Map(fd, size int) (*Ring, error) {
	page := os.Getpagesize()
	mapped, err := unix.Mmap(fd, 0, page+max(size, page), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return &Ring{FD: fd, mapped: mapped, control: (*unix.PerfEventMmapPage)(unsafe.Pointer(&mapped[0])), data: mapped[page:]}, nil
}

// Close closes the ring and its event.
func (r *Ring) Close() {
	_ = unix.Munmap(r.mapped)
	_ = unix.Close(r.FD)
}

// Look finds the records that have been written so far.
func (r *Ring) Look() { r.head = atomic.LoadUint64(&r.control.Data_head) }

// Peek returns the oldest record that Look has found, or nil. It is valid until Pop.
func (r *Ring) Peek() []byte {
	if r.tail == r.head {
		return nil
	}
	rest := r.rest()
	// Records are aligned to the size of a header, so that one never wraps.
	size := perfevent.SizeOf(rest)
	if size <= len(rest) {
		return rest[:size]
	}
	r.joined = append(append(r.joined[:0], rest...), r.data[:size-len(rest)]...)
	return r.joined
}

// Pop gives the room of the oldest record back to the kernel.
func (r *Ring) Pop() {
	r.tail += uint64(max(perfevent.SizeOf(r.rest()), perfevent.HeaderSize))
	atomic.StoreUint64(&r.control.Data_tail, r.tail)
}

func (r *Ring) rest() []byte { return r.data[r.tail%uint64(len(r.data)):] }
