package cli_test

import (
	"strings"
	"testing"

	tb "gostack/internal/testbed"
)

func TestMistypedFlagGetsASuggestion(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"--gruop 1":           "unknown flag --gruop (did you mean --group?)",
		"--threads=x 1":       "(did you mean --thread?)",
		"--json 1":            "(did you mean --format json?)",
		"profile --dur 1 1":   "(did you mean --duration?)",
		"run --timeot 1 true": "(did you mean --timeout?)",
		"--timeot 1 1":        "unknown flag --timeot; see",
		"-x 1":                "unknown flag -x; see",
		"-d 1 1":              "-d does not apply to this command",
	} {
		if r := tb.Run(t, strings.Fields(line)...); r.Code != 2 || !strings.Contains(r.Stderr, want) {
			t.Errorf("%s: got %+v, want %q", line, r, want)
		}
	}
}

func TestFlagsOfPerfAndPySpyAreAccepted(t *testing.T) {
	t.Parallel()
	program := tb.Compile(t, "gcc", "chain.c", "-O2", "-g")
	first, second := tb.StartAsleep(t, program), tb.StartAsleep(t, program)
	for _, args := range [][]string{{"-p", first.ID() + "," + second.ID()}, {"-p", first.ID(), "-p", second.ID()}, {first.ID(), "--pid", second.ID()}} {
		got := tb.Snapshot(t, append(args, "--no-lines")...).Processes
		if len(got) != 2 || got[0].PID != first.PID || got[1].PID != second.PID {
			t.Errorf("%q gave %d processes", args, len(got))
		}
	}
	// Without its duration, this profile would never end.
	tb.Run(t, "profile", "--no-lines", "-p", first.ID(), "-d", "0.1").OK(t)
}
