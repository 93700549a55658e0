package perfdata_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

const kernel = "[kernel.kallsyms]"

// A call is a frame as both tools can show it.
type call struct{ module, function string }

// samples has the stacks of each thread in order of time, innermost call first.
type samples map[int][][]call

// scripted returns what "perf script" makes of perf.data.
func (b bench) scripted() samples {
	all := samples{}
	tid := 0
	for line := range strings.Lines(b.perf("script", "-i", "perf.data", "-F", "tid,ip,sym,dso", "--no-inline")) {
		fields := strings.Fields(line)
		if len(fields) > 0 && line[0] != '\t' {
			var err error
			tid, err = strconv.Atoi(fields[0])
			tb.Check(b, err)
			all[tid] = append(all[tid], nil)
			fields = fields[1:]
		}
		if len(fields) >= 3 {
			latest := &all[tid][len(all[tid])-1]
			*latest = append(*latest, call{path.Base(strings.Trim(fields[len(fields)-1], "()")), fields[1]})
		}
	}
	return all
}

func parseSamples(t *testing.T, profile string) samples {
	t.Helper()
	all := samples{}
	var tids []int
	var locations []call
	var stacks [][]call
	for line := range strings.Lines(profile) {
		var r stack.Record
		tb.Check(t, json.Unmarshal([]byte(line), &r))
		switch {
		case r.Thread != nil:
			tids = append(tids, r.Thread.TID)
		case r.Location != nil:
			f := r.Location.Frames[len(r.Location.Frames)-1]
			locations = append(locations, call{path.Base(cmp.Or(f.Module, kernel)), f.Function})
		case r.Stack != nil:
			var calls []call
			for _, id := range r.Stack.Locations {
				calls = append(calls, locations[id-1])
			}
			stacks = append(stacks, calls)
		case r.Tick != nil:
			for _, s := range r.Tick.Samples {
				all[tids[s.Thread-1]] = append(all[tids[s.Thread-1]], stacks[s.Stack-1])
			}
		}
	}
	return all
}

// kernelAddresses has the addresses of each name. One function may have several names.
var kernelAddresses = sync.OnceValue(func() map[string][]string {
	addresses := map[string][]string{}
	symbols, _ := os.ReadFile("/proc/kallsyms")
	for line := range strings.Lines(string(symbols)) {
		fields := strings.Fields(line)
		addresses[fields[2]] = append(addresses[fields[2]], fields[0])
	}
	return addresses
})

// sameCall leaves out the names in libraries, where the tools prefer different aliases.
func sameCall(a, b call) bool {
	switch {
	case a.module != b.module:
		return false
	case a.module == kernel:
		theirs := kernelAddresses()[b.function]
		return slices.ContainsFunc(kernelAddresses()[a.function], func(addr string) bool { return slices.Contains(theirs, addr) })
	}
	return a.module != "recorded" || a.function == b.function
}

// wantSame compares sample by sample. Where the program spins, the stacks must
// be equal. Elsewhere, as in the loader or in execve, either tool may get further.
func wantSame(t *testing.T, ours, perfs samples) {
	t.Helper()
	if got, want := slices.Sorted(maps.Keys(ours)), slices.Sorted(maps.Keys(perfs)); !slices.Equal(got, want) {
		t.Fatalf("we have samples of the threads %v, and perf of %v", got, want)
	}
	spinning := 0
	for tid, stacks := range perfs {
		if len(ours[tid]) != len(stacks) {
			t.Fatalf("thread %d has %d samples, and perf gives it %d", tid, len(ours[tid]), len(stacks))
		}
		for i, want := range stacks {
			got := ours[tid][i]
			// perf goes on along frame pointers that lead to no code.
			if junk := slices.IndexFunc(want, func(c call) bool { return c.module == "[unknown]" }); junk >= 0 {
				want = want[:junk]
			}
			user := slices.IndexFunc(want, func(c call) bool { return c.module != kernel })
			switch {
			case user < 0 || want[user].function != "spin":
				shared := min(1, len(got), len(want))
				got = got[:shared]
				want = want[:shared]
			case slices.Contains(got, call{"recorded", "after_exec"}):
				// perf keeps the mappings from before execve, and loses its way in the second libc.
				shared := min(len(got), len(want))
				got = got[:shared]
				want = want[:shared]
			default:
				spinning++
			}
			if !slices.EqualFunc(got, want, sameCall) {
				t.Fatalf("sample %d of thread %d is\n%v, and perf has\n%v", i, tid, ours[tid][i], stacks[i])
			}
		}
	}
	if spinning < 30 {
		t.Fatalf("only %d samples were compared in full", spinning)
	}
}

func TestSamplesAndFramesAreThoseOfPerfScript(t *testing.T) {
	for _, flags := range []string{
		"--call-graph dwarf", "-g", "", "--call-graph dwarf -z", "--call-graph dwarf -o -", "-g -z -o -",
		"--call-graph dwarf --threads", "-g -z --threads", "--call-graph dwarf -z --buildid-mmap", "-g --user-regs=sp,ip",
	} {
		t.Run(cmp.Or(flags, "no stacks"), func(t *testing.T) {
			b := newBench(t)
			b.record("-e cpu-clock -F 999 "+flags, program(t), "50")
			result := b.report("-f", "json", "perf.data")
			wantSame(t, parseSamples(t, result.OK(t)), b.scripted())
			for line := range strings.Lines(result.Stderr) {
				// A sample may fall in start-up code that has no symbol.
				if !strings.Contains(line, "some frames have no name") {
					t.Errorf("it warned: %s", line)
				}
			}
		})
	}
}

func TestEachThreadAndProgramHasItsOwnStacks(t *testing.T) {
	for name, flags := range map[string][]string{"64 bits": nil, "32 bits": {"-m32"}, "no frame pointers": {"-fomit-frame-pointer"}} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.record("-e cpu-clock -F 999 --call-graph dwarf", program(t, flags...), "40")
			folded := b.report("-f", "folded", "perf.data").OK(t)
			tb.WantText(t, folded, ";main;in_child;spin ", ";main;after_exec;spin ", ";in_thread"+strings.Repeat(";descend", 9)+";spin ")
			tb.WantText(t, b.report("perf.data").OK(t), `"worker"):`, ": parent ")
			for line := range strings.Lines(folded) {
				if strings.Contains(line, ";spin ") && strings.Contains(line, "[incomplete") {
					t.Errorf("a stack is not whole: %s", line)
				}
			}
		})
	}
}

func TestOneEventIsChosenAmongSeveral(t *testing.T) {
	for _, flags := range []string{"", "-o -"} {
		t.Run(cmp.Or(flags, "file"), func(t *testing.T) {
			b := newBench(t)
			b.record("-e cpu-clock/freq=999/ -e page-faults/period=1/u -g "+flags, program(t), "20")
			first := b.report("perf.data")
			tb.WantText(t, first.OK(t), "cpu mode, 999 Hz", "spin")
			tb.WantText(t, first.Stderr, "also has samples of page-faults", "choose with --event")

			faults := b.report("--event", "faults", "-f", "folded", "perf.data").OK(t)
			// The function's own code and stack may fault too.
			if n := weight(t, faults, ";touch;"); n < 500 || n > 505 {
				t.Errorf("touch has %d faults, and its source makes 500", n)
			}
			want := strings.Count(b.perf("script", "-i", "perf.data", "-F", "event"), "page-faults")
			if got := weight(t, faults, "[page-faults events]"); got != want {
				t.Errorf("there are %d faults, and perf has %d", got, want)
			}

			unknown := b.report("--event", "cycles", "perf.data")
			tb.WantText(t, unknown.Stderr, "it has no event cycles, only cpu-clock", "page-faults")
			b.report("--event", "page-faults", "-o", "faults.json", "perf.data").OK(t)
			mixed := b.report("faults.json", "perf.data")
			tb.WantText(t, mixed.Stderr, "count different things (page-faults, time)")
			if unknown.Code != 1 || mixed.Code != 1 {
				t.Errorf("the exit codes are %d and %d", unknown.Code, mixed.Code)
			}
		})
	}
}

func TestSamplesWeighTheirPeriods(t *testing.T) {
	b := newBench(t)
	b.record("-e page-faults -F 4000 -g", program(t), "1")
	want := 0
	for period := range strings.FieldsSeq(b.perf("script", "-i", "perf.data", "-F", "period")) {
		n, err := strconv.Atoi(period)
		tb.Check(t, err)
		want += n
	}
	if got := weight(t, b.report("-f", "folded", "perf.data").OK(t), ""); got != want || want == 0 {
		t.Errorf("the samples stand for %d faults, and perf's for %d", got, want)
	}
}

func TestStacksThatPerfCutShortAreMarked(t *testing.T) {
	for flags, want := range map[string]string{"--call-graph fp,6": "[incomplete: depth]", "--call-graph dwarf,64": "[incomplete: unreadable]"} {
		t.Run(flags, func(t *testing.T) {
			b := newBench(t)
			b.record("-e cpu-clock:u -F 999 "+flags, program(t), "20")
			folded := b.report("-f", "folded", "perf.data").OK(t)
			if deep := weight(t, folded, ";descend;spin;"); deep == 0 || weight(t, folded, want+";descend;") < deep {
				t.Errorf("want %s before each stack of descend:\n%s", want, folded)
			}
		})
	}
}

func TestCountsOfPerfStatAreRefused(t *testing.T) {
	b := newBench(t)
	b.perf("stat", "record", "-e", "task-clock", "-o", "perf.data", "true")
	fixtures.WantRefusal(t, b.report("perf.data"), 1, "none of its events takes samples")
}

func TestSamplesWithoutTimesKeepTheirOrder(t *testing.T) {
	b := newBench(t)
	b.record("-e cpu-clock -F 999 -g --per-thread", program(t), "60", "alone")
	profile := b.report("-f", "json", "perf.data").OK(t)
	tb.WantText(t, profile, "its samples have no times")
	want := strings.Count(b.perf("script", "-i", "perf.data", "-G", "-F", "event"), "cpu-clock")
	if ticks := strings.Count(profile, `{"tick":`); ticks != want || want == 0 {
		t.Errorf("there are %d ticks, and perf has %d samples", ticks, want)
	}
}

func TestHeaderOfADirectoryIsNotTakenForAnEmptyProfile(t *testing.T) {
	b := newBench(t)
	b.record("-e cpu-clock --threads", program(t), "1")
	fixtures.WantRefusal(t, b.report("perf.data/data"), 1, "it is only a header; name the directory")
}
