package poll

import (
	"testing"
	"time"
)

func TestCallsThatEarnVisits(t *testing.T) {
	tests := []struct {
		name string
		// One stop in every so many comes at a call.
		every  int
		queued float64
		want   bool
	}{
		{name: "at every stop", every: 1, want: true},
		{name: "at a fifth of them", every: 5, want: true},
		{name: "rare", every: 50, want: false},
		{name: "no more than its wait for a CPU explains", every: 5, queued: 0.3, want: false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var b bias
			for stop := range 1000 {
				b.countStop(stop%test.every == 0, test.queued)
			}
			if got := b.needsVisit(); got != test.want {
				t.Errorf("needsVisit() = %v, want %v", got, test.want)
			}
		})
	}
}

func TestVisitsEndAfterTheLastSign(t *testing.T) {
	var b bias
	for range 3 {
		b.countStop(true, 0)
	}
	visits := 0
	for ; b.needsVisit() && visits < 1000; visits++ {
		b.countVisit()
	}
	if visits != 200 {
		t.Errorf("three stops at a call earned %d visits, want 200", visits)
	}
}

func TestFaultsEarnVisitsWhileTheyAreDense(t *testing.T) {
	const ms = time.Millisecond
	var b bias
	looks := []struct {
		name   string
		faults uint64
		ran    time.Duration
		want   bool
	}{
		{name: "one in a millisecond", faults: 100, ran: 100 * ms, want: false},
		{name: "too short a time to judge", faults: 1100, ran: 101 * ms, want: false},
		{name: "fifty in a millisecond", faults: 1600, ran: 130 * ms, want: true},
		{name: "none", faults: 1600, ran: 160 * ms, want: false},
		{name: "the totals of another thread with its id", faults: 5, ran: ms, want: false},
	}
	for _, look := range looks {
		b.countFaults(look.faults, look.ran)
		if got := b.needsVisit(); got != look.want {
			t.Errorf("%s: needsVisit() = %v, want %v", look.name, got, look.want)
		}
	}
}
