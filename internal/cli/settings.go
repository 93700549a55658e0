package cli

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/module"
	"gostack/internal/source/gauges"
	"gostack/internal/source/rootfs"
	"gostack/symbols"
)

// settings holds the values of all flags.
type settings struct {
	format, output string
	group, noArgs  bool
	tags           map[string]string
	view           view
	// inputs are the files that the output must not be.
	inputs []input

	// pids are those of --pid, which join the arguments.
	pids     []string
	names    []string
	tree     bool
	tids     []int
	patterns []*regexp.Regexp

	depth, kernelDepth             int
	unwind, goroutines, stop, mode string
	kernel, native                 bool
	samplers                       []string
	watch, deadline                time.Duration
	deadlineSet                    bool
	leaks, leaksSet                bool

	symbols    symbols.Options
	symbolizer string
	search     module.Search
	debuginfod bool

	timeout, idle, killAfter time.Duration
	rate                     float64
	duration                 time.Duration
	reportSettings
	engineSettings
	recorderSettings
}

func newSettings() *settings {
	return &settings{
		tags: map[string]string{}, depth: 1024, unwind: "auto", goroutines: "grouped", stop: "each", mode: "wall",
		deadline: 30 * time.Second, killAfter: 2 * time.Second, rate: 99,
	}
}

func choice(group flagGroup, name, short, usage string, into *string, choices ...string) flag {
	return flag{group: group, name: name, short: short, usage: usage, choices: choices, set: func(value string) error {
		if !slices.Contains(choices, value) {
			return errors.New("want one of " + strings.Join(choices, ", "))
		}
		*into = value
		return nil
	}}
}

func appendTo(list *[]string) func(string) error {
	return func(value string) error {
		if value == "" {
			return errors.New("it is empty")
		}
		*list = append(*list, value)
		return nil
	}
}

func number(into *int) func(string) error {
	return func(value string) error {
		n, err := strconv.Atoi(value)
		if err != nil || n < 0 {
			return errors.New("want a whole number, 0 or more")
		}
		*into = n
		return nil
	}
}

// duration accepts Go's durations and those of timeout(1).
func duration(into *time.Duration) func(string) error {
	return func(value string) error {
		parsed, err := parseDuration(value)
		if err != nil || parsed < 0 {
			return errors.New("want a duration such as 90, 1.5s, 500ms or 10m")
		}
		*into = parsed
		return nil
	}
}

func parseDuration(value string) (time.Duration, error) {
	unit := time.Second
	digits, days := strings.CutSuffix(value, "d")
	if days {
		unit = 24 * time.Hour
	}
	n, err := strconv.ParseFloat(digits, 64)
	nanoseconds := n * float64(unit)
	// The bound leaves room to add two durations, and keeps out "inf" and "nan".
	if err == nil && math.Abs(nanoseconds) < math.MaxInt64/2 {
		return time.Duration(nanoseconds), nil
	}
	return time.ParseDuration(value)
}

func (s *settings) setDeadline(value string) error {
	s.deadlineSet = true
	return duration(&s.deadline)(value)
}

func (s *settings) setKernelDepth(value string) error {
	s.kernel = true
	return number(&s.kernelDepth)(value)
}

func (s *settings) setRate(value string) error {
	rate, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsNaN(rate) || rate < 0.001 || rate > 10000 {
		return errors.New("want samples per second, from 0.001 to 10000")
	}
	s.rate = rate
	return nil
}

func (s *settings) setOutput(value string) error {
	s.output = value
	return nil
}

func (s *settings) addTag(value string) error {
	key, text, ok := strings.Cut(value, "=")
	if !ok || key == "" {
		return errors.New("want KEY=VALUE")
	}
	s.tags[key] = text
	return nil
}

func (s *settings) addThread(value string) error {
	if tid, err := strconv.Atoi(value); err == nil {
		s.tids = append(s.tids, tid)
		return nil
	}
	pattern, err := regexp.Compile(value)
	if err != nil {
		return err
	}
	s.patterns = append(s.patterns, pattern)
	return nil
}

func openDir(path string) (*rootfs.Root, error) {
	root, err := rootfs.New(unix.AT_FDCWD, path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return root, nil
}

func (s *settings) addDebugDir(path string) error {
	root, err := openDir(path)
	if err != nil {
		return err
	}
	// A directory in a process's root, by way of /proc, is that process's to fill.
	absolute, _ := filepath.Abs(path)
	root.Trusted = !strings.HasPrefix(absolute, "/proc/")
	s.search.DebugDirs = append(s.search.DebugDirs, root)
	return nil
}

func (s *settings) setSysroot(path string) (err error) {
	s.search.Sysroot, err = openDir(path)
	return err
}

var samplerNames = []string{"user", "kernel", "thread", "sched", "memory", "task", "system", "counters", "all"}

func (s *settings) addSamplers(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if !slices.Contains(samplerNames, name) {
			return fmt.Errorf("%q is no sampler; want some of %s", name, strings.Join(samplerNames, ", "))
		}
		s.samplers = append(s.samplers, name)
	}
	return nil
}

// sample returns the samplers. --sample names what to record beside user
// stacks, so those are always on. A dump always has the thread sampler too.
func (s *settings) sample() gauges.Set {
	has := func(name string) bool { return slices.Contains(s.samplers, name) || slices.Contains(s.samplers, "all") }
	return gauges.Set{
		Kernel: has("kernel") || s.kernel, Thread: has("thread"),
		Sched: has("sched"), Memory: has("memory"), Task: has("task"), System: has("system"), Counters: has("counters"),
	}
}
