package poll

import (
	"context"
	"testing"
	"time"

	"gostack/stack"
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

func TestASlowTickSharesWhatItMissedWithTheNext(t *testing.T) {
	const period = time.Second
	for _, test := range []struct {
		name            string
		pause, duration time.Duration
		want, wantNext  int64
	}{
		{name: "while the thread ran on", want: 5, wantNext: 4},
		{name: "while it was held", pause: 8 * period, want: 9, wantNext: 0},
		{name: "while it was held for half", pause: 4 * period, want: 7, wantNext: 2},
		{name: "with no next", duration: 9 * period, want: 9, wantNext: 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := newClock(time.Now(), period, test.duration)
			c.advance(1)
			c.start = time.Now().Add(-c.due - 8*period)
			tick := stack.Tick{Weight: 1, PauseUS: test.pause.Microseconds()}
			c.finish(&tick)
			if tick.Weight != test.want || c.owed.Weight != test.wantNext || tick.Missed+c.owed.Missed != 8 {
				t.Fatalf("it is %+v, and the next starts as %+v", tick, c.owed)
			}
		})
	}
}

func TestATickStartsWithWhatItIsOwed(t *testing.T) {
	c := startedAgo(time.Hour, time.Hour, time.Hour)
	c.owed = stack.Tick{Weight: 3, Missed: 4}
	tick, _ := c.wait(context.Background(), nil)
	if tick.Weight != 4 || tick.Missed != 4 || c.covered != 4 || c.owed.Weight != 0 {
		t.Fatalf("got %+v from %+v", tick, c)
	}
}
