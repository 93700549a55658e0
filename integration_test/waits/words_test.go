package waits_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestLibcsDebugFileIsHidden(t *testing.T) {
	t.Parallel()
	frames := tb.Thread(t, tb.Dump(t, tb.StartAsleep(t, stuck(t, "-m64"), "mutexes").ID()), "one").Frames
	tb.WantChain(t, frames, "left_first")
	if tb.HasChain(frames, "start_thread") {
		t.Fatalf("libc's inner functions have names: %q", tb.Functions(frames))
	}
}

func TestEachWaitIsPutInWords(t *testing.T) {
	for _, bits := range []string{"-m64", "-m32"} {
		t.Run(bits, func(t *testing.T) {
			t.Parallel()
			tb.WantEveryWait(t, stuck(t, bits))
		})
	}
}

func TestJSONHasTheWaitAsData(t *testing.T) {
	t.Parallel()
	program := stuck(t, "-m64", "-no-pie")
	s := tb.Snapshot(t, tb.StartAsleep(t, program, "mutexes").ID())
	w := tb.Thread(t, s.Processes[0], "one").Wait
	holder := stack.Party{PID: s.Processes[0].PID, TID: tb.Thread(t, s.Processes[0], "two").TID, Process: "stuck"}
	if w.Kind != stack.WaitMutex || w.Variable != "right" || len(w.Holders) != 1 || w.Holders[0] != holder {
		t.Fatalf("got %+v", w)
	}
	tb.WantText(t, tb.Output(t, "nm", program), fmt.Sprintf("%016x B right\n", uint64(w.Address)))
}

func TestAllWaitersOnOneFileKnowItsHolder(t *testing.T) {
	lock := filepath.Join(tb.TempDir(t), "lock")
	for mode, c := range map[string]struct {
		words   string
		waiters int
	}{"pipe": {"written by", 50}, lock: {"the lock on " + lock + ", held by", 49}} {
		target := tb.StartAsleep(t, compile(t, "gcc", "waiters.c", "-O2"), "50", mode)
		want := fmt.Sprintf(`%s process %d "waiters"`, c.words, target.PID)
		text := tb.Run(t, "--no-lines", target.ID()).OK(t)
		stacks, _, _ := strings.Cut(text, "\nSummary of ")
		if strings.Count(stacks, want) != c.waiters || strings.Contains(text, "eadlock") {
			t.Errorf("want %d times %s in:\n%s", c.waiters, want, text)
		}
	}
}

func TestProfileNamesTheHoldersOfAPipe(t *testing.T) {
	t.Parallel()
	target, children, dir := startTree(t, stuck(t, "-m64"), "pipe")
	path := filepath.Join(dir, "profile.jsonl")
	tb.Run(t, "profile", "--sample", "thread", "--duration", "0.2", "-o", path, fmt.Sprint(children[0])).OK(t)
	saved, err := os.ReadFile(path)
	tb.Check(t, err)
	tb.WantText(t, string(saved), `"wait":"room in pipe `, fmt.Sprintf(`, read by process %d \"stuck\" and process %d \"stuck\""`, min(target.PID, children[0]), max(target.PID, children[0])))
}
