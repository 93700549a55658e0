package bench_test

import (
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// BenchmarkNoFalseGoVerdict fails at the first verdict on a healthy Go program.
// With -short it takes a twentieth of the dumps.
func BenchmarkNoFalseGoVerdict(b *testing.B) {
	dumps := 1000
	if testing.Short() {
		dumps /= 20
	}
	for name, start := range map[string]func(*testing.B) *tb.Program{
		"etcd":     func(b *testing.B) *tb.Program { return tb.BusyEtcd(b) },
		"restless": func(b *testing.B) *tb.Program { return tb.Start(b, tb.Restless(b, tb.CurrentGo)) },
		"rivals":   func(b *testing.B) *tb.Program { return tb.Start(b, tb.GoBuild{}.Build(b, "rivals")) },
	} {
		b.Run(name, func(b *testing.B) {
			target := start(b)
			var lockWaits, held int
			for round := range dumps {
				s := tb.Snapshot(b, "--goroutines=all", "--stop", []string{"each", "each", "all", "none"}[round%4], target.ID())
				tb.WantNoVerdict(b, s)
				for _, g := range s.Processes[0].Goroutines {
					if w := g.Wait; w != nil && (w.Kind == stack.WaitMutex || w.Kind == stack.WaitRWLock) {
						lockWaits++
						held += min(len(w.Holders), 1)
					}
				}
			}
			b.ReportMetric(float64(dumps), "dumps")
			b.ReportMetric(float64(lockWaits), "lock-waits")
			b.ReportMetric(float64(held), "with-holders")
			b.ReportMetric(0, "ns/op")
		})
	}
}
