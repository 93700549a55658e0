package leaks_test

import (
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

// BenchmarkNoFalseLeak is the long form of these tests.
const dumps = 12

func TestRestlessProgramHasNoLeak(t *testing.T) {
	for _, release := range []tb.GoRelease{tb.OldestGo, tb.CurrentGo} {
		t.Run(string(release), func(t *testing.T) {
			tb.WantNoLeaks(t, tb.Start(t, tb.Restless(t, release)), dumps)
		})
	}
}

func TestBusyEtcdHasNoLeak(t *testing.T) {
	tb.NeedRoot(t)
	tb.WantNoLeaks(t, tb.BusyEtcd(t), dumps/2)
}

// Neither the poller nor the runtime's monitor may be stopped while it sleeps
// here, and the filter would kill the program if one were.
func TestLeakIsFoundInBusyProgramUnderSeccomp(t *testing.T) {
	target := tb.Start(t, tb.Compile(t, "gcc", "filtered.c", "-O2"), tb.Restless(t, tb.CurrentGo), "leak")
	found := 0
	tb.Eventually(t, "some dumps have found the leak", func() bool {
		s := tb.SearchForLeaks(t, target)
		if s != nil && len(s.Processes[0].Leaks) > 0 {
			wantOnlyLeak(t, fixtures.Leaked(t, s.Processes[0]), 1)
			found++
		}
		return found == dumps/2
	})
}
