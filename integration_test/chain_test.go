package integration_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

var chain = []string{"inner", "middle", "outer", "main"}

// combinations returns every way to take one entry from each list.
func combinations(lists ...[]string) [][]string {
	all := [][]string{nil}
	for _, list := range lists {
		var longer [][]string
		for _, start := range all {
			for _, entry := range list {
				longer = append(longer, slices.Concat(start, strings.Fields(entry)))
			}
		}
		all = longer
	}
	return all
}

// frame returns the first frame of a function.
func frame(t *testing.T, frames []stack.Frame, function string) stack.Frame {
	t.Helper()
	i := slices.IndexFunc(frames, func(f stack.Frame) bool { return f.Function == function })
	if i < 0 {
		t.Fatalf("no %s in %q", function, tb.Functions(frames))
	}
	return frames[i]
}

// wantLine checks that a function stands at the line of a fixture with a mark.
func wantLine(t *testing.T, frames []stack.Frame, function, fixture, mark string) {
	t.Helper()
	f := frame(t, frames, function)
	got, want := fmt.Sprintf("%s:%d", filepath.Base(f.File), f.Line), fmt.Sprintf("%s:%d", filepath.Base(fixture), tb.Line(t, fixture, mark))
	if got != want {
		t.Fatalf("%s is at %s, want %s", function, got, want)
	}
}

func wantChainWithLines(t *testing.T, p *stack.Process) {
	t.Helper()
	tb.WantWhole(t, p.Threads[0], chain...)
	for _, function := range chain {
		wantLine(t, p.Threads[0].Frames, function, "chain.c", "// in "+function)
	}
}

func TestChainIsFoundHoweverItWasBuilt(t *testing.T) {
	for _, build := range combinations([]string{"gcc", "clang"}, []string{"-O0", "-O2"},
		[]string{"-fomit-frame-pointer", "-fno-omit-frame-pointer"}, []string{"-fPIE -pie", "-fno-PIE -no-pie"}, []string{"-m64", "-m32"}) {
		t.Run(strings.Join(build, " "), func(t *testing.T) {
			t.Parallel()
			target := tb.StartAsleep(t, tb.Compile(t, build[0], "chain.c", append(build[1:], "-g")...))
			p := tb.Dump(t, target.ID())
			wantChainWithLines(t, p)
			if want := map[string]string{"-m64": "amd64", "-m32": "386"}[build[5]]; p.Arch != want || p.Threads[0].Capture != stack.Stopped {
				t.Errorf("got %s, %s; want %s, stopped", p.Arch, p.Threads[0].Capture, want)
			}
			tb.WantWhole(t, tb.Dump(t, "--no-lines", "--unwind", "cfi", target.ID()).Threads[0], chain...)
			// Reading in place gives no frame pointer, and must do as well without a guess.
			inPlace := tb.Dump(t, "--no-lines", "--stop", "none", target.ID()).Threads[0]
			tb.WantWhole(t, inPlace, chain...)
			if inPlace.Capture != stack.InPlace || slices.ContainsFunc(inPlace.Frames, guessed) {
				t.Errorf("--stop none gave %s, %+v", inPlace.Capture, inPlace.Frames)
			}
			if build[2] == "-fno-omit-frame-pointer" {
				frames := tb.Dump(t, "--no-lines", "--unwind", "fp", target.ID()).Threads[0].Frames
				tb.WantChain(t, frames, chain...)
				if by := frame(t, frames, "outer").FoundBy; by != stack.ByFramePointer {
					t.Errorf("outer was found by %s", by)
				}
			}
		})
	}
}

func guessed(f stack.Frame) bool { return f.FoundBy == stack.ByGuess }

func TestCxxFramesAreDemangledAndInlined(t *testing.T) {
	for _, build := range combinations([]string{"g++", "clang++"}, []string{"-gdwarf-4", "-gdwarf-5"}) {
		t.Run(strings.Join(build, " "), func(t *testing.T) {
			t.Parallel()
			target := tb.StartAsleep(t, tb.Compile(t, build[0], "bank.cc", "-O2", build[1]))
			wantBank(t, tb.Dump(t, target.ID()))
			tb.WantChain(t, tb.Dump(t, "--no-demangle", "--no-lines", target.ID()).Threads[1].Frames, "_ZN4bank8transferERSt5mutexS1_")
		})
	}
}

func wantBank(t *testing.T, p *stack.Process) {
	t.Helper()
	worker := p.Threads[1]
	tb.WantWhole(t, worker, "std::mutex::lock", "bank::Teller<long>::second", "bank::transfer")
	wantLine(t, worker.Frames, "bank::Teller<long>::second", "bank.cc", "// in second")
	wantLine(t, worker.Frames, "bank::transfer", "bank.cc", "// in transfer")
	wantLine(t, p.Threads[0].Frames, "main", "bank.cc", "// in main")
	inlined, holder := frame(t, worker.Frames, "bank::Teller<long>::second"), frame(t, worker.Frames, "bank::transfer")
	if !inlined.Inlined || holder.Inlined || inlined.PC != holder.PC {
		t.Fatalf("want an inlined frame at the address of its holder, got %+v and %+v", inlined, holder)
	}
}

func TestNoLinesGivesNamesAlone(t *testing.T) {
	t.Parallel()
	target := tb.StartAsleep(t, tb.Compile(t, "g++", "bank.cc", "-O2", "-gdwarf-5"))
	frames := tb.Dump(t, target.ID(), "--no-lines").Threads[1].Frames
	tb.WantChain(t, frames, "pthread_mutex_lock", "bank::transfer")
	if slices.ContainsFunc(frames, func(f stack.Frame) bool { return f.File != "" || f.Inlined }) {
		t.Fatalf("got lines or inlined frames: %+v", frames)
	}
}

func TestDelveSymbolizerNamesTheSame(t *testing.T) {
	for _, build := range combinations([]string{"gcc", "clang"}, []string{"-O0 -gdwarf-4 -no-pie", "-O2 -gdwarf-5"}) {
		t.Run(strings.Join(build, " "), func(t *testing.T) {
			t.Parallel()
			target := tb.StartAsleep(t, tb.Compile(t, build[0], "chain.c", build[1:]...))
			result := tb.Run(t, "-f", "json", "--symbolizer", "delve", target.ID())
			wantChainWithLines(t, tb.Parse(t, result.OK(t)).Processes[0])
			if strings.Contains(result.Stderr, target.Cmd.Path) {
				t.Fatalf("delve did not name the program: %s", result.Stderr)
			}
		})
	}
}
