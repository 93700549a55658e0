package frames_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestHardFrames(t *testing.T) {
	for _, build := range [][]string{{"gcc", "-m64"}, {"gcc", "-m32"}, {"musl-gcc"}, {"musl-gcc", "-static"}} {
		t.Run(strings.Join(build, " "), func(t *testing.T) {
			t.Parallel()
			program := tb.Compile(t, build[0], "hard.c", append(build[1:], "-O2", "-g", "-fno-align-functions")...)
			fixtures.WantSignalFrames(t, program)
			for mode, want := range map[string][]string{
				"fault":    {"handler", fixtures.SignalFrame, "faulty", "main"},
				"null":     {"handler", fixtures.SignalFrame, "??", "call_null", "main"},
				"noreturn": {"rest", "last_call", "main"},
				"assembly": {"rest", "bare", "main"},
				"cold":     {"complain", "partly_cold", "main"},
			} {
				target := tb.StartAsleep(t, program, mode)
				frames := tb.Dump(t, target.ID()).Threads[0]
				tb.WantWhole(t, frames, want...)
				if mode == "cold" {
					fixtures.WantLine(t, frames.Frames, "partly_cold", "hard.c", "// in partly_cold")
					tb.WantChain(t, tb.Dump(t, "--no-demangle", target.ID()).Threads[0].Frames, "partly_cold.cold", "main")
				}
			}
		})
	}
}

func TestMuslThreadsReachTheirStart(t *testing.T) {
	for _, flags := range [][]string{{"-O2"}, {"-O2", "-static"}, {"-O2", "-static", "-fno-asynchronous-unwind-tables"}} {
		t.Run(strings.Join(flags, " "), func(t *testing.T) {
			t.Parallel()
			tb.WantWhole(t, tb.Dump(t, tb.StartAsleep(t, tb.Compile(t, "musl-gcc", "chain.c", flags...)).ID()).Threads[0], fixtures.Chain...)
			target := tb.StartAsleep(t, tb.Compile(t, "musl-gcc", "crowd.c", flags...), "1", "2")
			for _, stop := range []string{"each", "none"} {
				p := tb.Dump(t, "--stop", stop, target.ID())
				tb.WantWhole(t, p.Threads[0], "fgets", "main")
				if names := tb.Functions(p.Threads[0].Frames); names[len(names)-1] != "_start" {
					t.Errorf("the main thread starts in %q", names)
				}
				tb.WantWhole(t, p.Threads[1], "pause", "descend", "descend", "descend", "sleeper")
			}
		})
	}
}

func TestPLTStubIsNamed(t *testing.T) {
	for _, flags := range []string{"-m64", "-m32", "-m64 -fcf-protection=full -Wl,-z,ibtplt"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			program := tb.Compile(t, "gcc", "hard.c", append(strings.Fields(flags), "-O2", "-no-pie", "-Wl,-z,now,-T,plt.ld")...)
			target := tb.StartAsleep(t, program, "plt", "0x500000")
			tb.WantWhole(t, tb.Dump(t, target.ID()).Threads[0], fixtures.SignalFrame, "getppid@plt", "through_stub", "main")

			// The first entry calls the loader, and stands for no function.
			target = tb.StartAsleep(t, program, "plt", "0x500000", "first")
			tb.WantText(t, tb.Run(t, target.ID()).OK(t), "0500000 in .plt ()")
		})
	}
}

func TestVDSOIsWalked(t *testing.T) {
	for _, bits := range []string{"-m64", "-m32"} {
		t.Run(bits, func(t *testing.T) {
			fixtures.WantVDSO(t, tb.Compile(t, "gcc", "hard.c", bits, "-O2", "-g", "-fno-align-functions"))
		})
	}
}

func TestPublicNamesWinOverAliases(t *testing.T) {
	t.Parallel()
	p := tb.Dump(t, "--no-lines", tb.StartAsleep(t, tb.Compile(t, "gcc", "crowd.c", "-O2", "-static"), "1", "1").ID())
	tb.WantChain(t, p.Threads[0].Frames, "fgets", "main")
	if first := p.Threads[0].Frames[0].Function; first != "read" {
		t.Errorf("the innermost function is %s", first)
	}
}

func TestJVMShowsItsPerfMapUnderNative(t *testing.T) {
	target := tb.Start(t, tb.Tool(t, "java"), "-XX:+PreserveFramePointer", "-XX:TieredStopAtLevel=1", "-Xshare:auto", "-Xmx64m", tb.Fixture("Spin.java"))
	t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/perf-%d.map", target.PID)) })
	tb.Eventually(t, "the method is named", func() bool {
		tb.Output(t, "jcmd", target.ID(), "Compiler.perfmap")
		return slices.ContainsFunc(tb.Dump(t, "--no-lines", "--native", target.ID()).Threads, func(thread *stack.Thread) bool {
			names := strings.Join(tb.Functions(thread.Frames), "\n")
			return strings.Contains(names, "Spin.hotMethod") && strings.Contains(names, "JavaMain") && thread.End == stack.Complete
		})
	})
}
