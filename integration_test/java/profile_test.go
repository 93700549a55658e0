package java_test

import (
	"strings"
	"testing"

	tb "gostack/internal/testbed"
)

// The benchmarks take far more samples.

func TestABusyProgramHasNoImpossibleStack(t *testing.T) {
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		target := tb.Launch(t, jdk.Command(t, "java/Busy.java", []string{"-Xmx16m", "-XX:+UseSerialGC"}, "unload"))
		target.Expect("ready")
		var v tb.JavaVerdict
		tb.Eventually(t, "there are enough samples", func() bool {
			v.Add(t, tb.Run(t, "profile", "--no-lines", "--rate", "1000", "--duration", "700ms", "--format", "json", target.ID()).OK(t))
			return v.Samples >= 300 && v.Copies >= 30
		})
		wantSound(t, &v)
	})
}

func TestPerfSamplesHaveJavaFramesToo(t *testing.T) {
	tb.NeedPerf(t)
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		target := tb.Launch(t, jdk.Command(t, "java/Busy.java", []string{"-Xmx16m"}))
		target.Expect("ready")
		var v tb.JavaVerdict
		tb.Eventually(t, "there are enough samples", func() bool {
			args := []string{"profile", "--engine", "perf", "--mode", "cpu", "--no-lines", "--rate", "4000", "--duration", "700ms", "--format", "json", target.ID()}
			v.Add(t, tb.Run(t, args...).OK(t))
			return v.Samples >= 1000
		})
		wantSound(t, &v)
	})
}

// Most of these stacks are short. The first samples of a profile are read before any count of unloads is known.
func TestPerfSamplesNeverHaveTheNameOfALaterClass(t *testing.T) {
	tb.NeedPerf(t)
	target := tb.Launch(t, tb.FindJDK(t, tb.SystemJDK).Command(t, "java/Busy.java", []string{"-Xmx16m"}, "unload"))
	target.Expect("ready")
	var v tb.JavaVerdict
	for range 10 {
		v.Add(t, tb.Run(t, "profile", "--engine", "perf", "--mode", "cpu", "--no-lines", "--rate", "4000", "--duration", "150ms", "--format", "json", target.ID()).OK(t))
	}
	if v.Samples == 0 || len(v.Impossible) > 0 {
		t.Fatalf("of %d samples, these are impossible: %q", v.Samples, v.Impossible)
	}
}

func wantSound(t *testing.T, v *tb.JavaVerdict) {
	t.Helper()
	if len(v.Impossible) > 0 || v.Complete*100 < v.Samples*80 {
		t.Fatalf("%d of %d samples are complete, and these are impossible:\n%s", v.Complete, v.Samples, strings.Join(v.Impossible, "\n"))
	}
}

func TestAProfileOfACommandFindsItsVM(t *testing.T) {
	t.Parallel()
	cmd := tb.FindJDK(t, tb.SystemJDK).Command(t, "java/Busy.java", []string{"-Xmx16m"}, "brief")
	folded := tb.Run(t, append([]string{"profile", "--no-lines", "--rate", "500", "--format", "folded", "--"}, cmd.Args...)...).OK(t)
	tb.WantText(t, folded, ";[call_stub];Busy$Worker.run;Busy.round")
}

// A VM lists its first thread before it has generated its interpreter. Read that
// early, it is refused, or the rest of the interpreter is only a blob with the VM's name for it.
func TestAProfileOfAStartingVMKnowsItsWholeInterpreter(t *testing.T) {
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		for range 5 {
			r := tb.Run(t, "profile", "--engine", "ptrace", "--no-lines", "--rate", "10000", "--format", "folded", "--", jdk.Tool("java"), "-Xint", "-version")
			if folded := r.OK(t); folded == "" || strings.Contains(folded, "[Interpreter]") || strings.Contains(r.Stderr, "not shown") {
				t.Fatalf("got %q and %q", r.Stderr, folded)
			}
		}
	})
}
