package replay

import (
	"context"
	"slices"
	"sync"

	"gostack/internal/arch"
	"gostack/internal/source"
)

// A recorder passes a source through, and keeps what is read.
type recorder struct {
	source.Memory
	source.Threads

	mu        sync.Mutex
	recording *Recording
	seen      map[source.Span]bool
}

// Record returns an image that reads another, and adds all that it reads to
// the recording. A later read replaces an earlier one, so record a process
// that stands still.
func Record(image source.Image) (source.Image, *Recording) {
	r := &recorder{
		Memory: image.Memory, Threads: image.Threads, seen: map[source.Span]bool{},
		recording: &Recording{Arch: image.Arch().Name, Entry: image.Entry(), Program: image.Program()},
	}
	return source.Image{Memory: r, Threads: r, Kernel: image.Kernel}, r.recording
}

func (r *recorder) Mappings() (source.Mappings, error) {
	mappings, err := r.Memory.Mappings()
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.recording.Mappings = mappings
	}
	return mappings, err
}

func (r *recorder) ReadAt(p []byte, addr uint64) int {
	n := r.Memory.ReadAt(p, addr)
	r.keep(addr, p[:n])
	return n
}

func (r *recorder) keep(addr uint64, data []byte) {
	if len(data) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	span := source.Span{Start: addr, End: addr + uint64(len(data))}
	for start := addr - addr%pageSize; start < span.End; start += pageSize {
		if r.recording.Pages[start] == nil {
			page := make([]byte, pageSize)
			r.recording.Write(start, page[:r.Memory.ReadAt(page, start)])
		}
	}
	r.recording.Write(addr, data)
	if !r.seen[span] {
		r.seen[span] = true
		r.recording.Reads = append(r.recording.Reads, span)
	}
}

func (r *recorder) Capture(ctx context.Context, plan *source.Plan) error {
	recording := *plan
	recording.Visit = func(t *source.Thread) bool {
		again := plan.Visit(t)
		r.keepThread(t)
		return again
	}
	return r.Threads.Capture(ctx, &recording)
}

// keepThread runs after the visit, since a source may copy memory only when a walk asks for it.
func (r *recorder) keepThread(t *source.Thread) {
	if t.Gone {
		return
	}
	kept := Thread{TID: t.TID, InnerID: r.InnerID(t.TID), Name: t.Name, State: t.State, Call: t.Call, Regs: map[arch.Reg]uint64{}}
	for reg := range arch.Reg(arch.NumRegs) {
		if value, known := t.Regs.Get(reg); known {
			kept.Regs[reg] = value
		}
	}
	if len(kept.Regs) > 0 {
		for addr, data := range t.Stack.Chunks() {
			r.keep(addr, data)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	threads := slices.DeleteFunc(r.recording.Threads, func(earlier Thread) bool { return earlier.TID == t.TID })
	r.recording.Threads = append(threads, kept)
}
