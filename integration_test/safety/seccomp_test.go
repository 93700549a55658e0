package safety_test

import (
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestSandboxedServiceSurvives(t *testing.T) {
	t.Parallel()
	target := tb.StartAsleep(t, tb.Compile(t, "gcc", "sandboxed.c", "-O2"))
	for _, mode := range []string{"each", "all"} {
		thread := tb.Dump(t, "--stop", mode, target.ID()).Threads[0]
		tb.WantWhole(t, thread, "main")
		tb.WantText(t, thread.Note, "seccomp")
		tb.WantText(t, tb.Run(t, "profile", "--engine", "ptrace", "--rate", "999", "--duration", "0.2", "--stop", mode, "-f", "folded", target.ID()).OK(t), ";main;")
	}
	tb.AwaitAsleep(t, target.PID, 0)
	if state := tb.States(target.PID)[target.PID]; state != 'S' {
		t.Fatalf("the service is in state %c", state)
	}
}

// A container's filter forbids a few calls and allows the rest.
func TestStacksUnderAContainersFilterAreTheSame(t *testing.T) {
	t.Parallel()
	names := []string{"nanosleep", "sleep", "futex", "futex_until", "poll", "poll_forever", "pause"}
	confine := []string{tb.Compile(t, "gcc", "awkward.c", "-O1"), "without", strconv.Itoa(unix.SYS_REBOOT)}
	for _, flags := range [][]string{{"-O0"}, {"-O2"}, {"-O2", "-fno-omit-frame-pointer", "-fno-asynchronous-unwind-tables"}} {
		command := slices.Concat([]string{tb.Compile(t, "gcc", "blocking.c", flags...), "plain", "600000"}, names)
		free := dumpBlocking(t, command)
		confined := dumpBlocking(t, slices.Concat(confine, command))
		for _, name := range names {
			thread := tb.Thread(t, confined, name)
			tb.WantWhole(t, thread, tb.Functions(tb.Thread(t, free, name).Frames)...)
			if slices.ContainsFunc(thread.Frames, func(f stack.Frame) bool { return f.FoundBy == stack.ByGuess }) {
				t.Errorf("%s built with %s has a guess: %+v", name, flags, thread.Frames)
			}
		}
	}
}

func dumpBlocking(t *testing.T, command []string) *stack.Process {
	t.Helper()
	target := tb.StartAsleep(t, command[0], command[1:]...)
	p := tb.Dump(t, "--no-lines", target.ID())
	target.Send("quit")
	tb.Check(t, target.Cmd.Wait())
	return p
}
