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
		if len(v.Impossible) > 0 || v.Complete*100 < v.Samples*90 {
			t.Fatalf("%d of %d samples are complete, and these are impossible:\n%s", v.Complete, v.Samples, strings.Join(v.Impossible, "\n"))
		}
	})
}
