package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"gostack/internal/sampler"
	"gostack/internal/trigger"
	"gostack/stack"
)

const recorderFlags flagGroup = "The flight recorder"

const (
	defaultKeep     = time.Minute
	defaultMaxFiles = 20
)

// recorderSettings say what the flight recorder keeps, and when it saves that.
type recorderSettings struct {
	keep       time.Duration
	conditions []trigger.Condition
	maxFiles   int
}

func (s *recorderSettings) recorderFlags() []flag {
	return []flag{
		{group: recorderFlags, name: "keep", set: s.setKeep,
			usage: "keep only the last `DURATION`, and save it at SIGUSR1, at a target's exit, or --when; in --output, %n counts the files and %t is the time (default with --when: 60s)"},
		{group: recorderFlags, name: "when", set: s.addCondition,
			usage:   "save when `CONDITION` starts to hold: " + trigger.Forms + "; may be repeated",
			choices: []string{"stall=", "cpu=", "rss=", "threads=", "goroutines=", "deadlock"}},
		{group: recorderFlags, name: "max-files", usage: "of the files that this run saves, keep the newest `N` (default: 20)", set: s.setMaxFiles},
	}
}

func (s *recorderSettings) setKeep(value string) error {
	keep, err := parseDuration(value)
	if err != nil || keep <= 0 {
		return errors.New("want a duration above 0, such as 60s or 5m")
	}
	s.keep = keep
	return nil
}

func (s *recorderSettings) addCondition(value string) error {
	c, err := trigger.Parse(value, parseDuration)
	s.conditions = append(s.conditions, c)
	return err
}

func (s *recorderSettings) setMaxFiles(value string) error {
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 {
		return errors.New("want a whole number, 1 or more")
	}
	s.maxFiles = n
	return nil
}

// records reports whether the profile is a flight recorder.
func (s *recorderSettings) records() bool { return s.keep > 0 || len(s.conditions) > 0 }

func (s *recorderSettings) kept() time.Duration { return cmp.Or(s.keep, defaultKeep) }

// fitConditions makes a profile's options serve the conditions, or says why they cannot.
func (s *settings) fitConditions(options *sampler.Options) error {
	// A stall that is shorter than this many periods may have no sample at all.
	const leastTicks = 4
	for _, c := range s.conditions {
		switch {
		case !c.NeedsAllThreads():
			continue
		case options.Mode != stack.Wall:
			return misuse("--when " + c.Text + " must see the threads that wait, so drop --mode cpu and --event")
		case c.Cause == stack.CauseGoroutines && s.goroutines == "none":
			return misuse("--when " + c.Text + " counts what --goroutines none leaves out; drop one of them")
		case c.Cause == stack.CauseStall && c.Length.Seconds()*options.Rate < leastTicks:
			return misuse(fmt.Sprintf("--when %s is shorter than %d ticks; raise it, or --rate", c.Text, leastTicks))
		}
		options.Clues = true
	}
	return nil
}
