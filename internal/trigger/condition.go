// Package trigger decides when the flight recorder saves: it watches the latest
// samples for the conditions of --when, and makes one incident of each episode.
// It takes no sample, writes no file and makes no words about a result.
package trigger

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"gostack/stack"
)

// A Condition is one value of --when.
type Condition struct {
	Cause stack.Cause
	// Text is as the user wrote it.
	Text string
	// Length is that of a stall. Limit is in percent of a CPU, in bytes, or a count.
	Length time.Duration
	Limit  uint64
}

// Forms shows each kind of condition.
const Forms = "stall=DURATION, cpu=PERCENT, rss=SIZE, threads=N, goroutines=N or deadlock"

// Parse reads a condition, with duration for the length of a stall.
func Parse(text string, duration func(string) (time.Duration, error)) (Condition, error) {
	name, value, hasValue := strings.Cut(text, "=")
	c := Condition{Cause: stack.Cause(name), Text: text}
	var err error
	switch c.Cause {
	case stack.CauseStall:
		c.Length, err = duration(value)
		if err != nil || c.Length <= 0 {
			return c, errors.New("want a duration, as in stall=200ms")
		}
	case stack.CauseCPU:
		c.Limit, err = parseCount(strings.TrimSuffix(value, "%"), "a whole percentage of one CPU, as in cpu=90")
	case stack.CauseRSS:
		c.Limit, err = parseSize(value)
	case stack.CauseThreads, stack.CauseGoroutines:
		c.Limit, err = parseCount(value, "a whole number above 0, as in "+name+"=1000")
	case stack.CauseDeadlock:
		if hasValue {
			return c, errors.New("deadlock takes no value")
		}
	default:
		return c, fmt.Errorf("%q is no condition; want %s", name, Forms)
	}
	return c, err
}

// NeedsAllThreads reports whether the condition can be seen only in a wall profile.
func (c Condition) NeedsAllThreads() bool {
	return c.Cause == stack.CauseStall || c.Cause == stack.CauseGoroutines || c.Cause == stack.CauseDeadlock
}

func parseCount(value, wanted string) (uint64, error) {
	n, err := strconv.ParseUint(value, 10, 32)
	if err != nil || n == 0 {
		return 0, errors.New("want " + wanted)
	}
	return n, nil
}

// parseSize takes K, M, G and T as powers of 1024, however they go on.
func parseSize(value string) (uint64, error) {
	digits := strings.TrimSuffix(strings.ToUpper(value), "B")
	unit := 1.0
	for i, letter := range []string{"K", "M", "G", "T"} {
		if rest, found := strings.CutSuffix(strings.TrimSuffix(digits, "I"), letter); found {
			digits = rest
			unit = math.Pow(1024, float64(i+1))
			break
		}
	}
	n, err := strconv.ParseFloat(digits, 64)
	if bytes := n * unit; err == nil && bytes >= 1 && bytes < math.MaxInt64 {
		return uint64(bytes), nil
	}
	return 0, errors.New("want a size, as in rss=512M or rss=1.5G")
}
