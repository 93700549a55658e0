package replay

import (
	"context"
	"iter"
	"slices"

	"gostack/internal/arch"
	"gostack/internal/source"
	"gostack/internal/source/rootfs"
	"gostack/stack"
)

// A player is a recording as a source. Like a core, it is one moment and has no kernel.
type player struct{ recording *Recording }

// Image returns the recording as a source.
func (r *Recording) Image() source.Image {
	return source.Image{Memory: player{r}, Threads: player{r}}
}

func (p player) Arch() *arch.Arch { return archNamed(p.recording.Arch) }

func (p player) Entry() uint64 { return p.recording.Entry }

func (p player) Program() string { return p.recording.Program }

func (p player) Mappings() (source.Mappings, error) { return p.recording.Mappings, nil }

func (p player) ReadAt(data []byte, addr uint64) int { return p.recording.ReadAt(data, addr) }

func (p player) Root() *rootfs.Root { return rootfs.Host() }

func (p player) Files(m *source.Mapping) iter.Seq[source.Candidate] {
	return func(yield func(source.Candidate) bool) {
		file, err := p.Root().Open(m.Path)
		yield(source.Candidate{File: file, Err: err})
	}
}

func (p player) TIDs() ([]int, error) {
	var tids []int
	for _, t := range p.recording.Threads {
		tids = append(tids, t.TID)
	}
	slices.Sort(tids)
	return tids, nil
}

func (p player) thread(tid int) *Thread {
	i := slices.IndexFunc(p.recording.Threads, func(t Thread) bool { return t.TID == tid })
	if i < 0 {
		return nil
	}
	return &p.recording.Threads[i]
}

func (p player) InnerID(tid int) int {
	if t := p.thread(tid); t != nil && t.InnerID != 0 {
		return t.InnerID
	}
	return tid
}

func (p player) Capture(ctx context.Context, plan *source.Plan) error {
	tids := plan.TIDs
	if tids == nil {
		tids, _ = p.TIDs() // A recording cannot fail to list them.
	}
	if plan.Listed != nil {
		plan.Listed(tids)
	}
	for _, tid := range tids {
		saved := p.thread(tid)
		if saved != nil && ctx.Err() == nil && (plan.Select == nil || plan.Select(tid, saved.Name)) {
			p.capture(plan, saved)
		}
	}
	if plan.Stop == source.StopAll && plan.Instant != nil {
		plan.Instant(source.Recorded{Memory: p})
	}
	return nil
}

// capture copies a stack as a live source does, so that a deep one must be captured again.
func (p player) capture(plan *source.Plan, saved *Thread) {
	a := p.Arch()
	t := &source.Thread{TID: saved.TID, Name: saved.Name, State: saved.State, Call: saved.Call, Capture: stack.CaptureNone, Stack: source.NewCopy(a.Word)}
	for reg, value := range saved.Regs {
		t.Regs.Set(reg, value)
		t.Capture = stack.Stopped
	}
	for again := true; again; t.Attempt++ {
		if t.Capture != stack.CaptureNone {
			t.Stack.Open(p.ReadAt, p.recording.Mappings)
			t.Stack.Take(t.Regs.Value(a.SP), a.RedZone)
			if plan.Follow != nil {
				plan.Follow(t)
			}
			t.Stack.Close()
		}
		again = plan.Visit(t)
	}
}
