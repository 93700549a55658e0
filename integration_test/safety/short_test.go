package safety_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
)

func countTransfers(t *testing.T, target *tb.Program) (calls, short int) {
	t.Helper()
	target.Send("")
	_, err := fmt.Sscan(target.Expect("calls"), &calls, &short)
	tb.Check(t, err)
	return calls, short
}

func TestAThreadLosesOneTransferAtMost(t *testing.T) {
	for call, name := range map[string]string{"read_zero": "read", "readv_random": "readv", "get_random": "getrandom", "send_file": "sendfile"} {
		t.Run(call, func(t *testing.T) {
			target := tb.Start(t, tb.Compile(t, "gcc", "transfers.c", "-O2"), call)
			r := tb.Run(t, "profile", "--engine", "ptrace", "--rate", "200", "--duration", "1", "--no-lines", "-f", "json", target.ID())
			before, _ := countTransfers(t, target)
			short := 0
			tb.Eventually(t, "the call in progress has been counted", func() bool {
				var calls int
				calls, short = countTransfers(t, target)
				return calls > before
			})
			warning := "a stop made " + name + " return early"
			if told := strings.Count(r.Stderr, warning); short != 1 || told != 1 {
				t.Fatalf("%d calls were cut short, and gostack owned up to %d:\n%s", short, told, r.Stderr)
			}
			tb.WantText(t, r.OK(t), warning)
		})
	}
}

func TestCallsThatAreShortByNatureAreStillSampled(t *testing.T) {
	for _, call := range []string{"read_to_end", "read_socket"} {
		target := tb.Start(t, tb.Compile(t, "gcc", "transfers.c", "-O2"), call)
		r := tb.Finish(t, exec.Command(tb.Gostack(t), "profile", "--engine", "ptrace", "--rate", "200", "--duration", "0.5", "--no-lines", "-f", "folded", target.ID()))
		tb.WantText(t, r.OK(t), ";transfer;")
		if strings.Contains(r.Stderr, "return early") {
			t.Errorf("%s: %s", call, r.Stderr)
		}
		tb.Check(t, target.Cmd.Process.Kill())
	}
}
