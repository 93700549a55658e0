package dump

import (
	"context"

	"gostack/internal/waits"
	"gostack/internal/waits/kernel"
)

// explainWaits says what each thread waits on, and finds the deadlocks.
func (d *dump) explainWaits(ctx context.Context) {
	if !d.Sample.Thread {
		return
	}
	view := kernel.New(ctx)
	defer view.Close()
	analysis := waits.New(ctx, nil)
	if d.isLive {
		analysis = waits.New(ctx, view)
	}
	for _, r := range d.readings {
		if r.err == nil {
			r.describeWaits(analysis, view)
		}
	}
	proved, likely := analysis.Deadlocks()
	d.update(func() {
		d.deadlocks = proved
		d.likelyDeadlocks = likely
		d.waitsKnown = ctx.Err() == nil
	})
}

func (r *reading) describeWaits(analysis *waits.Analysis, view *kernel.Kernel) {
	threads := r.present()
	p := r.target.WaitingProcess(r.header.PID, r.header.Name)
	if r.suspends {
		p.Image = view.Image(p.PID, p.Image.Arch())
	}
	for _, t := range threads {
		p.Threads = append(p.Threads, r.target.WaitingThread(t.Thread))
	}
	analysis.Describe(p)
	r.update(func() {
		for i, t := range threads {
			t.wait = p.Threads[i].Wait()
		}
	})
}
