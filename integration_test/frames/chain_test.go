package frames_test

import (
	"slices"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestChainIsFoundHoweverItWasBuilt(t *testing.T) {
	for _, build := range fixtures.Combinations([]string{"gcc", "clang"}, []string{"-O0", "-O2"},
		[]string{"-fomit-frame-pointer", "-fno-omit-frame-pointer"}, []string{"-fPIE -pie", "-fno-PIE -no-pie"}, []string{"-m64", "-m32"}) {
		t.Run(strings.Join(build, " "), func(t *testing.T) {
			t.Parallel()
			target := tb.StartAsleep(t, tb.Compile(t, build[0], "chain.c", append(build[1:], "-g")...))
			p := tb.Dump(t, target.ID())
			fixtures.WantChainWithLines(t, p)
			if want := map[string]string{"-m64": "amd64", "-m32": "386"}[build[5]]; p.Arch != want || p.Threads[0].Capture != stack.Stopped {
				t.Errorf("got %s, %s; want %s, stopped", p.Arch, p.Threads[0].Capture, want)
			}
			tb.WantWhole(t, tb.Dump(t, "--no-lines", "--unwind", "cfi", target.ID()).Threads[0], fixtures.Chain...)
			// Reading in place gives no frame pointer, and must do as well without a guess.
			inPlace := tb.Dump(t, "--no-lines", "--stop", "none", target.ID()).Threads[0]
			tb.WantWhole(t, inPlace, fixtures.Chain...)
			if inPlace.Capture != stack.InPlace || slices.ContainsFunc(inPlace.Frames, fixtures.Guessed) {
				t.Errorf("--stop none gave %s, %+v", inPlace.Capture, inPlace.Frames)
			}
			if build[2] == "-fno-omit-frame-pointer" {
				frames := tb.Dump(t, "--no-lines", "--unwind", "fp", target.ID()).Threads[0].Frames
				tb.WantChain(t, frames, fixtures.Chain...)
				if by := fixtures.Frame(t, frames, "outer").FoundBy; by != stack.ByFramePointer {
					t.Errorf("outer was found by %s", by)
				}
			}
		})
	}
}

func TestCxxFramesAreDemangledAndInlined(t *testing.T) {
	for _, build := range fixtures.Combinations([]string{"g++", "clang++"}, []string{"-gdwarf-4", "-gdwarf-5"}) {
		t.Run(strings.Join(build, " "), func(t *testing.T) {
			t.Parallel()
			target := tb.StartAsleep(t, tb.Compile(t, build[0], "bank.cc", "-O2", build[1]))
			fixtures.WantBank(t, tb.Dump(t, target.ID()))
			tb.WantChain(t, tb.Dump(t, "--no-demangle", "--no-lines", target.ID()).Threads[1].Frames, "_ZN4bank8transferERSt5mutexS1_")
		})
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
	for _, build := range fixtures.Combinations([]string{"gcc", "clang"}, []string{"-O0 -gdwarf-4 -no-pie", "-O2 -gdwarf-5"}) {
		t.Run(strings.Join(build, " "), func(t *testing.T) {
			t.Parallel()
			target := tb.StartAsleep(t, tb.Compile(t, build[0], "chain.c", build[1:]...))
			result := tb.Run(t, "-f", "json", "--symbolizer", "delve", target.ID())
			fixtures.WantChainWithLines(t, tb.Parse(t, result.OK(t)).Processes[0])
			if strings.Contains(result.Stderr, target.Cmd.Path) {
				t.Fatalf("delve did not name the program: %s", result.Stderr)
			}
		})
	}
}
