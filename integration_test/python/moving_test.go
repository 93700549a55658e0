package python_test

import (
	"strings"
	"testing"

	tb "gostack/internal/testbed"
)

// The benchmarks of the same names take far more samples and dumps.

func TestABusyProgramHasNoImpossibleStack(t *testing.T) {
	tb.EachPython(t, func(t *testing.T, python string) {
		target := tb.Start(t, python, tb.Fixture("python/busy.py"), "0")
		graph := tb.BusyGraph(t)
		for total := 0; total < 200; {
			profile := tb.Run(t, "profile", "--no-lines", "--rate", "2000", "--duration", "400ms", "--format", "json", target.ID()).OK(t)
			samples, impossible := graph.Judge(t, profile)
			if samples == 0 || len(impossible) > 0 {
				t.Fatalf("of %d samples, these are impossible: %q", samples, impossible)
			}
			total += samples
		}
	})
}

func TestAContendedProgramHasNoVerdict(t *testing.T) {
	tb.EachPython(t, func(t *testing.T, python string) {
		target := tb.Start(t, python, tb.Fixture("python/contended.py"))
		held := 0
		for range 20 {
			text := tb.Run(t, "--no-lines", target.ID()).Stdout
			if !strings.Contains(text, "in fight (python)") || strings.Contains(text, "eadlock") {
				t.Fatal(text)
			}
			held += strings.Count(text, "held by")
		}
		if held == 0 {
			t.Fatal("no dump has a holder, so none could have had a verdict")
		}
	})
}
