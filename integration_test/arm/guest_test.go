//go:build armguest && arm64

package arm_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func eachARM(t *testing.T, test func(t *testing.T, p armPrograms)) {
	for _, goarch := range armArchitectures {
		t.Run(goarch, func(t *testing.T) { test(t, programsFor(t, goarch)) })
	}
}

func TestGuestChains(t *testing.T) {
	for command, want := range chainBuilds {
		t.Run(command, func(t *testing.T) {
			target := tb.StartAsleep(t, crossCompile(t, "chain.c", command))
			p := tb.Dump(t, target.ID())
			tb.WantWhole(t, p.Threads[0], fixtures.Chain...)
			if strings.Contains(command, " -g ") {
				fixtures.WantChainWithLines(t, p)
			}
			if by := fixtures.Frame(t, p.Threads[0].Frames, "outer").FoundBy; string(by) != want.by {
				t.Errorf("outer was found by %s", by)
			}
			tb.WantWhole(t, tb.Dump(t, "--stop", "none", target.ID()).Threads[0], fixtures.Chain...)
			if want.records {
				tb.WantChain(t, tb.Dump(t, "--unwind", "fp", target.ID()).Threads[0].Frames, fixtures.Chain...)
			}
		})
	}
}

func TestGuestSignsReturnAddresses(t *testing.T) {
	if info, _ := os.ReadFile("/proc/cpuinfo"); !bytes.Contains(info, []byte(" paca ")) {
		t.Fatal("the guest has no pointer authentication, so the builds that use it prove nothing")
	}
}

func TestGuestNativeARM32(t *testing.T) {
	narrow := programsFor(t, "arm").gostack
	target := tb.StartAsleep(t, crossCompile(t, "chain.c", gcc32+"-O2 -g -mthumb"))
	fixtures.WantChainWithLines(t, tb.Parse(t, tb.Finish(t, exec.Command(narrow, "-f", "json", target.ID())).OK(t)).Processes[0])
	tb.WantText(t, tb.Finish(t, exec.Command(narrow, "demo")).OK(t), "(arm32, ", "demo.transfer")
	fixtures.WantRefusal(t, tb.Finish(t, exec.Command(narrow, "1")), 1, "64-bit process", "arm64 build")
}

func TestGuestSignalFrames(t *testing.T) {
	eachARM(t, func(t *testing.T, p armPrograms) { fixtures.WantSignalFrames(t, p.hard) })
}

func TestGuestStaleReturnAddresses(t *testing.T) {
	eachARM(t, func(t *testing.T, p armPrograms) {
		for _, mode := range []string{"plain", "twins", "pointer", "branch"} {
			thread := tb.Dump(t, "--no-lines", "--stop", "none", tb.StartAsleep(t, p.stale, mode).ID()).Threads[0]
			names := tb.Functions(thread.Frames)
			t.Log(mode, names, thread.End)
			if slices.Contains(names, "drain") || slices.Contains(names, "call_by_pointer") {
				t.Errorf("%s: got calls that have returned: %q", mode, names)
			}
			if mode == "plain" {
				tb.WantWhole(t, thread, "wait_events", "serve", "main")
			}
		}
	})
}

func TestGuestHigherStack(t *testing.T) {
	eachARM(t, func(t *testing.T, p armPrograms) {
		hopper := func(mode string) *stack.Thread {
			return tb.Thread(t, tb.Dump(t, "--no-lines", tb.StartAsleep(t, p.hop, mode).ID()), "hopper")
		}
		tb.WantWhole(t, hopper("table"), "upstairs", "on_stack", "downstairs")
		tb.WantWhole(t, hopper("signal"), "raise", "downstairs")
		context := hopper("context")
		if names := tb.Functions(context.Frames); slices.Index(names, "upstairs") != len(names)-2 {
			t.Errorf("want a context to start one frame below upstairs, got %q, ending %s", names, context.End)
		}
	})
}

func TestGuestVDSO(t *testing.T) { fixtures.WantVDSO(t, programsFor(t, "arm64").hard) }

func TestGuestLeafFunction(t *testing.T) {
	target := tb.Start(t, programsFor(t, "arm64").undisturbed)
	tb.AwaitAsleep(t, target.PID, 2)
	frames := tb.Thread(t, tb.Dump(t, "--unwind", "fp", "--thread", "busy", target.ID()), "busy").Frames
	tb.WantChain(t, frames, "inner", "middle", "outer")
	if frames[1].FoundBy != stack.ByLeaf {
		t.Fatalf("got %+v", frames)
	}
}

func TestGuestIsUndisturbed(t *testing.T) {
	eachARM(t, func(t *testing.T, p armPrograms) { fixtures.WantUndisturbed(t, p.undisturbed, 9) })
}

func TestGuestWaits(t *testing.T) {
	eachARM(t, func(t *testing.T, p armPrograms) {
		tb.WantEveryWait(t, p.stuck)
		s := tb.Snapshot(t, tb.StartAsleep(t, p.stuck, "mutexes").ID())
		tb.WantMutexCycle(t, s, "left", "right")
		// It starts in libc, though its function's address lies on the stack below that.
		if one := tb.Thread(t, s.Processes[0], "one"); one.End != stack.Complete || one.Frames[len(one.Frames)-1].Module == s.Processes[0].Modules[0].Path {
			t.Errorf("a thread's stack ends %s after %+v", one.End, one.Frames)
		}
	})
}

func TestGuestVforkParent(t *testing.T) {
	target := tb.Start(t, programsFor(t, "arm64").awkward, "vfork")
	tb.Eventually(t, "the parent waits", func() bool { return tb.States(target.PID)[target.PID] == 'D' })
	// vfork keeps its return address in x30, which reading in place does not give.
	tb.WantWhole(t, tb.Dump(t, target.ID()).Threads[0], "forker", "main")
}

func TestGuestGoroutines(t *testing.T) {
	eachARM(t, func(t *testing.T, p armPrograms) {
		for _, program := range []string{p.parked, p.parkedNewest} {
			fixtures.WantRuntimesOwnTraceback(t, program)
			fixtures.WantRunningGoroutines(t, program, 3)
			fixtures.WantGoSignalStack(t, program)
		}
	})
	fixtures.WantCallbacks(t, armCallbacks(t))
}

func TestGuestProfile(t *testing.T) {
	eachARM(t, func(t *testing.T, p armPrograms) {
		folded := tb.Run(t, "profile", "--duration", "1", "--rate", "10", "-f", "folded", tb.Start(t, p.crowd, "2", "1", "busy").ID()).OK(t)
		tb.WantText(t, folded, ";sleeper;descend;descend;pause", ";spin")
	})
}

func TestGuestYama(t *testing.T) {
	const scope = "/proc/sys/kernel/yama/ptrace_scope"
	tb.Check(t, os.WriteFile(scope, []byte("1"), 0))
	defer func() { _ = os.WriteFile(scope, []byte("0"), 0) }()
	gostack := func(args ...string) tb.Result {
		return tb.Finish(t, fixtures.AsNobody(t, exec.Command(tb.Gostack(t), args...)))
	}
	// Unlike the fixtures, the demo's child does not invite tracers.
	stranger := tb.Launch(t, fixtures.AsNobody(t, exec.Command(tb.Gostack(t), "internal-demo")))
	tb.AwaitAsleep(t, stranger.PID, 0)
	fixtures.WantRefusal(t, gostack(stranger.ID()), 1, "Yama", "ptrace_scope=1", "gostack run")
	tb.WantText(t, gostack("demo").OK(t), "demo.transfer")

	job := fixtures.AsNobody(t, exec.Command(tb.Gostack(t), "run", "--timeout", "3", "--", tb.Gostack(t), "internal-demo"))
	input, err := job.StdinPipe()
	tb.Check(t, err)
	defer input.Close()
	if r := tb.Finish(t, job); r.Code != 124 || !strings.Contains(r.Stderr, "runtime.main") {
		t.Fatalf("got %+v", r)
	}
}

// TestGuestCores reads a core here, and sends it out for the host to read.
func TestGuestCores(t *testing.T) {
	for _, goarch := range armArchitectures {
		cmd := exec.Command(programsFor(t, goarch).stuck, "mutexes")
		cmd.Dir = tb.TempDir(t)
		target := tb.Launch(t, cmd)
		target.Expect("ready")
		tb.AwaitAsleep(t, target.PID, 0)
		live := tb.Dump(t, target.ID())
		tb.AwaitAsleep(t, target.PID, 0)
		tb.Check(t, unix.Prlimit(target.PID, unix.RLIMIT_CORE, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}, nil))
		tb.Check(t, syscall.Kill(target.PID, syscall.SIGABRT))
		_ = cmd.Wait()
		for i, thread := range tb.Dump(t, "core", cmd.Dir+"/core").Threads {
			if got, want := fixtures.Addresses(thread.Frames), fixtures.Addresses(live.Threads[i].Frames); !slices.Equal(got, want) {
				t.Errorf("%s: the core has %v, and the live dump %v", goarch, got, want)
			}
		}
		core, err := os.ReadFile(cmd.Dir + "/core")
		tb.Check(t, err)
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(core)
		tb.Check(t, packer.Close())
		for line := range slices.Chunk(packed.Bytes(), 300) {
			fmt.Println(coreMark+goarch, base64.StdEncoding.EncodeToString(line))
		}
	}
}
