package bench_test

import (
	"os"
	"testing"
	"time"

	tb "gostack/internal/testbed"
)

// BenchmarkHarm takes 1,000 dumps and a 999 Hz profile of a thread in each
// blocking call, and of a sandboxed service. Any death or wrong result fails it.
func BenchmarkHarm(b *testing.B) {
	for _, mode := range []string{"each", "all"} {
		for _, confinement := range []tb.Confinement{tb.Plain, tb.Sandboxed} {
			b.Run(string(confinement)+"/"+mode, func(b *testing.B) {
				target := tb.StartBlocking(b, tb.Compile(b, "gcc", "blocking.c", "-O2"), confinement, 10*time.Millisecond, tb.BlockingCalls)
				dumpAndProfile(b, target.Program, mode)
				_, calls := target.Rounds()
				b.ReportMetric(float64(calls), "calls")
			})
		}
		b.Run("service/"+mode, func(b *testing.B) {
			target := tb.StartAsleep(b, tb.Compile(b, "gcc", "sandboxed.c", "-O2"))
			dumpAndProfile(b, target, mode)
			tb.WantWhole(b, tb.Dump(b, target.ID()).Threads[0], "main")
		})
	}
}

func dumpAndProfile(b *testing.B, target *tb.Program, mode string) {
	for range 1000 {
		tb.Run(b, "--no-lines", "--stop", mode, "-o", os.DevNull, target.ID()).OK(b)
	}
	folded := tb.Run(b, "profile", "--engine", "ptrace", "--rate", "999", "--duration", "5", "--no-lines", "--stop", mode, "-f", "folded", target.ID()).OK(b)
	tb.WantText(b, folded, ";main;")
}
