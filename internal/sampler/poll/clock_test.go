package poll

import (
	"context"
	"testing"
	"time"
)

// startedAgo returns a clock whose ticks are long overdue, so that nothing sleeps.
func startedAgo(ago, period, duration time.Duration) *clock {
	return newClock(time.Now().Add(-ago), period, duration)
}

func TestEachTickFallsAtItsOwnMomentOfItsSlot(t *testing.T) {
	const period = 10 * time.Millisecond
	c := newClock(time.Now(), period, 0)
	phases := map[time.Duration]bool{}
	for slot := range time.Duration(100) {
		if c.due < slot*period || c.due >= (slot+1)*period {
			t.Fatalf("tick %d is due at %v", slot, c.due)
		}
		phases[c.due%period] = true
		c.advance(1)
	}
	if len(phases) < 90 {
		t.Fatalf("100 ticks have only %d phases, so a target could keep step with them", len(phases))
	}
}

func TestALateTickOwnsUpToAllThatItMissedButStandsForOneSecond(t *testing.T) {
	c := startedAgo(time.Hour, 10*time.Millisecond, time.Minute)
	tick, due := c.wait(context.Background(), nil)
	if !due || tick.Missed != 5999 || tick.Weight != 101 {
		t.Fatalf("got %+v, %v", tick, due)
	}
	if _, due := c.wait(context.Background(), nil); due || c.elapsed() != time.Minute {
		t.Fatalf("the profile goes on after %v", c.elapsed())
	}
}

func TestASlowClockEndsWhenItsTargetsHave(t *testing.T) {
	c := newClock(time.Now().Add(time.Hour), time.Hour, 0)
	if _, due := c.wait(context.Background(), func() bool { return false }); due {
		t.Fatal("a tick came though nothing was left to sample")
	}
}
