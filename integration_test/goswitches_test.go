package integration_test

// These tests are about the runtime's functions that keep sp in a register
// while they call C. The ARM guest runs their helpers too.

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// startSanitized returns the fixture, and the working goroutine's frames as the runtime tells them.
func startSanitized(t *testing.T, program, work string) (target *tb.Program, want []string) {
	t.Helper()
	cmd := exec.Command(program, work)
	// The detector is to report the same race again and again.
	cmd.Env = []string{"GORACE=suppress_equal_stacks=0 suppress_equal_addresses=0"}
	target = tb.Launch(t, cmd)
	want = strings.Fields(target.Next())
	target.Expect("ready")
	return target, want
}

// wantWholeThrough dumps a program until its goroutine has been seen some times
// below a function. Each of those stacks must end as the runtime says.
func wantWholeThrough(t *testing.T, program, work, function string, times int) {
	t.Helper()
	target, want := startSanitized(t, program, work)
	seen := 0
	tb.Eventually(t, "it has been seen in "+function, func() bool {
		thread := tb.Dump(t, "--goroutines", "none", "--thread", target.ID(), target.ID()).Threads[0]
		if !tb.HasChain(thread.Frames, function) || tb.HasChain(thread.Frames, "runtime.mcall") {
			return false
		}
		var got []string
		for _, f := range thread.Frames {
			got = append(got, fmt.Sprintf("%s:%d", f.Function, f.Line))
		}
		if thread.End != stack.Complete || !slices.Equal(got[max(len(got)-len(want), 0):], want) {
			t.Fatalf("the stack ends %s after %q, but the runtime says %q", thread.End, got, want)
		}
		seen++
		return seen == times
	})
}

func TestSanitizersLeadBackToTheGoroutine(t *testing.T) {
	cgo := []string{"CGO_ENABLED=1"}
	race := tb.GoBuild{Env: cgo, Args: []string{"-race"}}
	strippedRace := tb.GoBuild{Env: cgo, Args: []string{"-race", stripped}}
	tests := []struct {
		name           string
		release        tb.GoRelease
		build          tb.GoBuild
		work, function string
	}{
		{"race", tb.CurrentGo, race, "copy", "racecall"},
		{"race stripped", tb.CurrentGo, strippedRace, "mixed", "racecall"},
		{"race on go1.19", tb.OldestGo, race, "copy", "racecall"},
		{"race on go1.27", tb.NewestGo, strippedRace, "copy", "racecall"},
		{"asan", tb.CurrentGo, tb.GoBuild{Env: cgo, Args: []string{"-asan"}}, "copy", "asancall"},
		{"msan", tb.CurrentGo, tb.GoBuild{Env: append(cgo, "CC=clang"), Args: []string{"-msan"}}, "copy", "msancall"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			needSanitizer(t, test.build.Args[0])
			wantWholeThrough(t, test.release.Build(t, test.build, "sanitized"), test.work, test.function, 5)
		})
	}
}

// needSanitizer skips a test whose C compiler lacks the library for a flag of go build.
func needSanitizer(t *testing.T, flag string) {
	t.Helper()
	switch flag {
	case "-asan":
		tb.Compile(t, "gcc", "empty.c", "-fsanitize=address")
	case "-msan":
		tb.Compile(t, "clang", "empty.c", "-fsanitize=memory")
	default:
		tb.Tool(t, "gcc")
	}
}

func TestRaceProfileHasWholeStacks(t *testing.T) {
	tb.Tool(t, "gcc")
	program := tb.GoBuild{Env: []string{"CGO_ENABLED=1"}, Args: []string{"-race"}}.Build(t, "sanitized")
	for work, function := range map[string]string{"copy": "racecall", "race": "runtime.racecallback"} {
		t.Run(function, func(t *testing.T) {
			target, _ := startSanitized(t, program, work)
			tb.Eventually(t, "a profile shows "+function, func() bool {
				folded := tb.Run(t, "profile", "--duration", "0.5", "--rate", "400", "--mode", "cpu", "--goroutines", "none", "-f", "folded", target.ID()).OK(t)
				for line := range strings.Lines(folded) {
					if strings.Contains(line, "racecall") && !wholeFolded.MatchString(line) {
						t.Fatalf("got %s", line)
					}
				}
				return strings.Contains(folded, ";"+function+";")
			})
		})
	}
}

// wholeFolded matches a folded stack that starts where a goroutine or the scheduler does.
var wholeFolded = regexp.MustCompile(`^sanitized;runtime\.(goexit|mcall|morestack|mstart)`)

func wantForwardedSignal(t *testing.T, program string) {
	t.Helper()
	thread := tb.Dump(t, tb.StartAsleep(t, program).ID()).Threads[0]
	wantInOrder(t, thread, "c_handler", "runtime.sigfwd", "runtime.sigtramp", signalFrame, "c_fault", "runtime.cgocall", "main.main")
}

func TestForwardedSignalLeadsBackToTheGoroutine(t *testing.T) {
	t.Parallel()
	tb.Tool(t, "gcc")
	for _, release := range []tb.GoRelease{tb.OldestGo, tb.CurrentGo} {
		t.Run(string(release), func(t *testing.T) {
			wantForwardedSignal(t, release.Build(t, tb.GoBuild{Env: []string{"CGO_ENABLED=1"}}, "forwarded"))
		})
	}
	t.Run("386", func(t *testing.T) {
		tb.Compile(t, "gcc", "empty.c", "-m32")
		// The kernel's headers are installed only for x86-64, and serve both.
		env := []string{"CGO_ENABLED=1", "GOARCH=386", "CGO_CPPFLAGS=-idirafter /usr/include/x86_64-linux-gnu"}
		wantForwardedSignal(t, tb.GoBuild{Env: env}.Build(t, "forwarded"))
	})
}
