package bench_test

import (
	"testing"
	"time"

	"gostack/internal/explain"
	tb "gostack/internal/testbed"
	"gostack/output"
	"gostack/stack"
)

// BenchmarkSummary measures what marking the user's frames and the summary add to
// a dump. No flag turns them off, so they are timed here on that dump's data.
func BenchmarkSummary(b *testing.B) {
	for _, row := range []struct {
		name  string
		start func(*testing.B) *tb.Program
	}{
		{"threads", func(b *testing.B) *tb.Program { return crowd(b, "1000", "30") }},
		{"mariadbd", func(b *testing.B) *tb.Program { return tb.MariaDB(b, 200) }},
		{"node", func(b *testing.B) *tb.Program { return tb.Node(b) }},
		{"redis", func(b *testing.B) *tb.Program { server, _ := tb.Redis(b); return server }},
		{"goroutines", func(b *testing.B) *tb.Program { return tb.StartAsleep(b, tb.GoBuild{}.Build(b, "parked"), "100000") }},
	} {
		b.Run(row.name, func(b *testing.B) {
			target := row.start(b)
			whole := command(tb.Gostack(b), target.ID())
			inTurn(b, target, whole)
			dump := tb.Snapshot(b, target.ID())
			shareStacks(dump.Processes[0])
			part := &runner{}
			for range 21 {
				start := time.Now()
				explain.Mark(dump, nil)
				output.Summary(dump)
				if explain.LacksNames(dump) {
					explain.Summarize(dump).Unnamed()
				}
				part.times = append(part.times, time.Since(start))
			}
			b.ReportMetric(whole.milliseconds(), "gostack-ms")
			b.ReportMetric(part.milliseconds(), "summary-ms")
			b.ReportMetric(100*part.milliseconds()/(whole.milliseconds()-part.milliseconds()), "%-added")
		})
	}
}

// shareStacks gives threads with equal stacks one slice of frames, as they have before a dump is saved.
func shareStacks(p *stack.Process) {
	shared := map[string][]stack.Frame{}
	for _, t := range p.Threads {
		key := string(stack.AppendKey(nil, t.Frames, t.End))
		if shared[key] == nil {
			shared[key] = t.Frames
		}
		t.Frames = shared[key]
	}
}
