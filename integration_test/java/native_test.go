package java_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// wantInOrder fails unless a thread has some functions in that order, innermost first.
func wantInOrder(t *testing.T, thread *stack.Thread, functions ...string) {
	t.Helper()
	rest := tb.Functions(thread.Frames)
	for _, function := range functions {
		i := slices.Index(rest, function)
		if i < 0 {
			t.Fatalf("want %q in that order; got %q", functions, tb.Functions(thread.Frames))
		}
		rest = rest[i+1:]
	}
}

func TestJavaThatCallsCThatCallsJavaIsOneStack(t *testing.T) {
	include := filepath.Join(tb.FindJDK(t, tb.SystemJDK).Tool(".."), "include")
	library := tb.Compile(t, "gcc", "java/callback.c", "-O2", "-shared", "-fPIC", "-I"+include, "-I"+include+"/linux")
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		target := startAsleep(t, jdk.Command(t, "java/Callback.java", nil, library))
		thread, _ := threadIn(t, tb.Dump(t, "--no-lines", target.ID()), "Callback.inner")
		tb.WantWhole(t, thread, "call_back", "Java_Callback_throughC", "Callback.throughC", "Callback.outer", "Callback.main", "[call_stub]")
		wantInOrder(t, thread, "Callback.inner", "jni_CallStaticVoidMethod", "call_back", "JavaMain")
	})
}

func TestVirtualThreadsAndForeignCallsAreCrossed(t *testing.T) {
	t.Parallel()
	jdk := tb.FindJDK(t, 25)
	flags := []string{"-Djdk.virtualThreadScheduler.parallelism=2", "--enable-native-access=ALL-UNNAMED"}
	target := startAsleep(t, jdk.Command(t, "java/Mounted.java", flags))
	var p *stack.Process
	tb.Eventually(t, "all three have reached C", func() bool {
		p = tb.Dump(t, "--no-lines", target.ID())
		return len(slices.DeleteFunc(slices.Clone(p.Threads), func(thread *stack.Thread) bool { return !tb.HasChain(thread.Frames, "pause") })) == 3
	})
	const carrier = "java.util.concurrent.ForkJoinWorkerThread.run"

	fresh, _ := threadIn(t, p, "Mounted.fresh")
	tb.WantWhole(t, fresh, "jdk.internal.vm.Continuation.enter", "jdk.internal.vm.Continuation.enterSpecial", "jdk.internal.vm.Continuation.run")
	wantInOrder(t, fresh, "pause", "Mounted.block", "Mounted.fresh", carrier)

	resumed, _ := threadIn(t, p, "Mounted.resumed")
	tb.WantWhole(t, resumed, "[frames in the heap]", "jdk.internal.vm.Continuation.run")
	wantInOrder(t, resumed, "pause", "Mounted.block", "Mounted.resumed", carrier)

	sorter, _ := threadIn(t, p, "Mounted.compare")
	tb.WantWhole(t, sorter, "Mounted.main", "[call_stub]")
	wantInOrder(t, sorter, "pause", "Mounted.compare", "qsort_r", "Mounted.main")
}

func TestACoreHasTheFramesOfTheLiveProcess(t *testing.T) {
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		// A core is as large as all that the VM has reserved.
		small := []string{"-XX:+UseSerialGC", "-Xss256k", "-XX:CompressedClassSpaceSize=8m", "-XX:ReservedCodeCacheSize=8m", "-Xmx8m"}
		cmd := jdk.Command(t, framesFixture, slices.Concat(byC1.flags, small), byC1.rounds)
		cmd.Dir = tb.TempDir(t)
		cmd.Env = []string{"MALLOC_ARENA_MAX=1"}
		target := startAsleep(t, cmd)
		want := map[int][]string{}
		for _, thread := range tb.Dump(t, "--no-lines", target.ID()).Threads {
			want[thread.TID] = asJstack(thread)
		}
		wantAsJstack(t, tb.Dump(t, "core", "--no-lines", tb.KernelCore(t, target)), want)
	})
}

func wantNativeWithNote(t *testing.T, target *tb.Program, function, note string) {
	t.Helper()
	p := tb.Dump(t, "--no-lines", target.ID())
	thread, _ := threadIn(t, p, function)
	if len(p.Notes) != 1 || !strings.Contains(p.Notes[0], note) || thread.End != stack.Complete || len(tb.JavaFrames(thread.Frames)) > 0 {
		t.Fatalf("want native frames and the note %q; got %q and %q", note, tb.Functions(thread.Frames), p.Notes)
	}
}

func TestAVMThatCannotBeReadGetsOneNote(t *testing.T) {
	t.Parallel()
	for define, note := range map[string]string{"-DJ9": "its VM is OpenJ9", "-DHOTSPOT": "does not know the layout of its VM: its tables lack Symbol::_length"} {
		wantNativeWithNote(t, tb.StartAsleep(t, tb.Compile(t, "gcc", "java/impostor.c", "-rdynamic", define)), "main", note)
	}
}

func TestAVMThatIsStartingGetsOneNote(t *testing.T) {
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		cmd := exec.Command(jdk.Tool("java"), "-XX:+UnlockDiagnosticVMOptions", "-XX:+PauseAtStartup", "-version")
		cmd.Dir = tb.TempDir(t)
		target := tb.Launch(t, cmd)
		tb.Eventually(t, "it has made the file that it waits for", func() bool {
			_, err := os.Stat(filepath.Join(cmd.Dir, "vm.paused."+target.ID()))
			return err == nil
		})
		wantNativeWithNote(t, target, "os::pause", "has not started yet, or has ended")
	})
}

func TestAVMThatIsExitingShowsWhatItsThreadsStillHave(t *testing.T) {
	preload := "LD_PRELOAD=" + tb.Compile(t, "gcc", "java/linger.c", "-shared", "-fPIC")
	tb.EachJDK(t, func(t *testing.T, jdk tb.JDK) {
		cmd := exec.Command(jdk.Tool("java"), "-Xint", "-version")
		cmd.Env = []string{preload}
		p := tb.Dump(t, "--no-lines", startAsleep(t, cmd).ID())
		tb.WantChain(t, p.Threads[0].Frames, "linger")
		if len(p.Notes) != 1 || !strings.Contains(p.Notes[0], "its VM is exiting") {
			t.Errorf("want one note that it is exiting; got %q", p.Notes)
		}
		finalizer, _ := threadIn(t, p, "java.lang.ref.Finalizer$FinalizerThread.run")
		tb.WantWhole(t, finalizer, "java.lang.ref.Finalizer$FinalizerThread.run", "[call_stub]")
	})
}
