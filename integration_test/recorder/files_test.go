package recorder_test

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestFileHasOnlyTheLastOfTheProfile(t *testing.T) {
	t.Parallel()
	target := startNative(t)
	f := record(t, target, "--keep", "1s")
	do(target, "threads 3")
	do(target, "sleep 300")
	// By then the recorder has dropped those ticks, and numbered its stacks afresh.
	time.Sleep(4500 * time.Millisecond)
	r := read(t, f.saveNow())
	if before := time.Duration(r.Incident.AtUS) * time.Microsecond; before > 2100*time.Millisecond {
		t.Fatalf("the file has %v from before the signal", before)
	}
	folded := tb.Run(t, "report", "-f", "folded", r.path).OK(t)
	// The idle threads have not moved since before the first tick of the file.
	tb.WantText(t, folded, ";serve;", ";idle;")
	if strings.Contains(folded, "call_backend") {
		t.Fatalf("it still has the sleep:\n%s", folded)
	}
}

func TestEveryFormatShowsTheReasonAndTheDump(t *testing.T) {
	t.Parallel()
	path := record(t, startNative(t), "--keep", "10s").saveNow()
	for _, format := range []string{"text", "json", "pprof", "html", "folded"} {
		text := tb.Run(t, "report", "-f", format, path).OK(t)
		if format == "pprof" {
			zipped, err := gzip.NewReader(strings.NewReader(text))
			tb.Check(t, err)
			data, err := io.ReadAll(zipped)
			tb.Check(t, err)
			text = string(data)
		}
		tb.WantText(t, text, signalled)
		switch format {
		case "json":
			tb.WantText(t, text, `"dump":{"version":1`)
		case "text", "pprof", "html":
			tb.WantText(t, text, "Summary of process")
		}
	}
}

func TestOnlyTheNewestFilesAreKeptAndNoOtherIsTouched(t *testing.T) {
	t.Parallel()
	f := launch(t, "--keep", "1s", "--max-files", "2", "-o", "s-%n.txt", startNative(t).ID())
	earlier := filepath.Join(f.dir, "s-2.txt")
	tb.Check(t, os.WriteFile(earlier, []byte("earlier"), 0o644))
	for range 3 {
		f.saveNow()
	}
	text, err := os.ReadFile(earlier)
	tb.Check(t, err)
	if code, names := f.end(), f.files(); code != 0 || string(text) != "earlier" || !slices.Equal(names, []string{"s-2.txt", "s-3.txt", "s-4.txt"}) {
		t.Fatalf("exit code %d, files %q, and %q in the earlier one", code, names, text)
	}
}

func TestNamesWithoutACountStayApart(t *testing.T) {
	t.Parallel()
	target := startNative(t)
	for pattern, want := range map[string]string{"s.pb.gz": `^s-2\.pb\.gz s\.pb\.gz$`, "%t.txt": `^(20\d{6}T\d{6}Z(-2)?\.txt ?){2}$`} {
		f := launch(t, "--keep", "1s", "--engine", "ptrace", "-o", pattern, target.ID())
		f.saveNow()
		f.saveNow()
		f.end()
		if names := strings.Join(f.files(), " "); !regexp.MustCompile(want).MatchString(names) {
			t.Errorf("%s gave %s", pattern, names)
		}
	}
}

func TestFullDiskLosesOneFileAndTheRecorderGoesOn(t *testing.T) {
	t.Parallel()
	tb.NeedRoot(t)
	disk := tb.TempDir(t)
	if unix.Mount("tmpfs", disk, "tmpfs", 0, "size=256k") != nil {
		tb.Unsupported(t, "the right to mount")
	}
	t.Cleanup(func() { _ = unix.Unmount(disk, unix.MNT_DETACH) })
	f := launch(t, "--keep", "1s", "-o", filepath.Join(disk, "%n.jsonl"), startNative(t).ID())
	f.dir = disk
	filler := filepath.Join(disk, "filler")
	tb.Check(t, os.WriteFile(filler, make([]byte, 256<<10), 0o644))
	f.saveNow()
	tb.WantText(t, f.messages(), "no space left on device", "lost: "+signalled)
	tb.Check(t, os.Remove(filler))
	f.saveNow()
	if code, names := f.end(), f.files(); code != 1 || !slices.Equal(names, []string{"2.jsonl"}) {
		t.Fatalf("exit code %d, and files %q", code, names)
	}
	read(t, filepath.Join(disk, "2.jsonl"))
}

func TestCommandKeepsItsExitCodeAndDoesNotGetTheSignal(t *testing.T) {
	t.Parallel()
	f := launch(t, "--keep", "10s", "-o", "%n.jsonl", "--", nativeLoop(t))
	f.Expect("ready")
	f.saveNow()
	// SIGUSR1 would have killed it.
	do(f.Program, "sleep 100")
	f.Send("exit 7")
	_ = f.Cmd.Wait()
	r := read(t, f.awaitFile("exited", 1))
	if code := f.Cmd.ProcessState.ExitCode(); code != 7 || r.Incident.Cause != stack.CauseExit || len(f.files()) != 2 {
		t.Fatalf("exit code %d, files %q, and the last for %q", code, f.files(), r.Incident.Reason)
	}
}

func TestExitOfOneTargetIsSavedWhileAnotherGoesOn(t *testing.T) {
	t.Parallel()
	first, second := startNative(t), startNative(t)
	f := record(t, first, "--keep", "10s", "-p", second.ID())
	tb.Check(t, second.Cmd.Process.Signal(syscall.SIGKILL))
	i := f.onlyFile("exited").Incident
	if i.Subject.PID != second.PID || len(i.Dump.Processes) != 1 || i.Dump.Processes[0].PID != first.PID {
		t.Fatalf("want the exit of %d, and a dump of %d; got %+v", second.PID, first.PID, i)
	}
}

func TestEndSavesOnlyWhatNothingElseWould(t *testing.T) {
	t.Parallel()
	target := startNative(t)
	tb.WantText(t, tb.Run(t, "profile", "--keep", "1s", "-d", "0.2", target.ID()).OK(t), "Saved for: the recording ended")
	if text := tb.Run(t, "profile", "--when", "threads=99", "-d", "0.2", target.ID()).OK(t); text != "" {
		t.Fatalf("a condition that never held gave:\n%s", text)
	}
}
