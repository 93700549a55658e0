package perfdata_test

import (
	"bufio"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	tb "gostack/internal/testbed"
)

// other has the layout of the program that ran, and calls its hottest function otherwise.
func other(t *testing.T, flags ...string) string {
	t.Helper()
	return program(t, append(flags, "-DSPIN=nips")...)
}

func (b bench) wantNames(args ...string) {
	b.Helper()
	result := b.report(append(args, "-f", "folded", "perf.data")...)
	tb.WantText(b, result.OK(b), ";main;in_child;spin")
}

func (b bench) wantNoNames(warning string, args ...string) {
	b.Helper()
	result := b.report(append(args, "-f", "folded", "perf.data")...)
	if folded := result.OK(b); strings.Contains(folded, "in_child") || !strings.Contains(folded, "recorded+0x") {
		b.Fatalf("want offsets, and no names from another file:\n%s", folded)
	}
	tb.WantText(b, result.Stderr, warning)
}

func TestFilesAreFoundByBuildID(t *testing.T) {
	for _, stacks := range []string{"-g", "--call-graph dwarf"} {
		t.Run(stacks, func(t *testing.T) {
			b := newBench(t)
			ran := b.install(program(t), "bin/recorded")
			b.record("-e cpu-clock -F 999 "+stacks, ran, "30")
			b.install(other(t), "bin/recorded")
			b.wantNames() // perf's cache has it.

			tb.Check(t, os.RemoveAll(b.path(".debug")))
			const missing = "found no file with build id"
			b.wantNoNames(missing)
			b.install(other(t), "wrong"+ran)
			b.wantNoNames(missing, "--sysroot", "wrong")
			b.wantNoNames(missing, "--debug-dir", "wrong")

			b.install(program(t), "root"+ran)
			b.wantNames("--sysroot", "root")
			b.install(program(t), "copies/recorded")
			b.wantNames("--debug-dir", "copies")
			tb.Check(t, os.Mkdir(b.path("debug"), 0o755))
			tb.Output(t, "objcopy", "--only-keep-debug", program(t), b.path("debug/recorded.debug"))
			tb.WantText(t, b.report("--debug-dir", "debug", "perf.data").OK(t), "spin () at ", "recorded.c")

			served := program(t)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, served) }))
			defer server.Close()
			cmd := b.command(tb.Gostack(t), "report", "--debuginfod", "-f", "folded", "perf.data")
			cmd.Env = append(cmd.Env, "DEBUGINFOD_URLS="+server.URL)
			tb.WantText(t, tb.Finish(t, cmd).OK(t), ";main;in_child;spin")
		})
	}
}

func TestWithoutBuildIDsOnlyTheUnchangedInodeIsUsed(t *testing.T) {
	const warning = "no build id was recorded for it"
	b := newBench(t)
	ran := b.install(program(t), "recorded")
	b.record("-e cpu-clock -F 999 --call-graph dwarf -z", ran, "30")
	b.wantNames()

	b.write("recorded", b.read(other(t)))
	tb.Check(t, os.Chtimes(ran, time.Time{}, time.Now().Add(time.Second)))
	b.wantNoNames(warning)

	// A new file may get the number of the old inode, and an old time.
	b.install(other(t), "recorded")
	tb.Check(t, os.Chtimes(ran, time.Time{}, time.Now().Add(-time.Hour)))
	b.wantNoNames(warning)
	b.install(other(t), "root"+ran)
	b.wantNoNames(warning, "--sysroot", "root")
}

func TestProgramRebuiltWhileRecordingDoesNotNameTheOldOne(t *testing.T) {
	b := newBench(t)
	b.install(program(t), "recorded")
	b.install(other(t), "next")
	b.record("-e cpu-clock -F 999 -g", "sh", "-c", "./recorded 30; mv next recorded; ./recorded 30")
	folded := b.report("-f", "folded", "perf.data").OK(t)
	named := weight(t, folded, ";nips;")
	unnamed := weight(t, folded, ";recorded+0x")
	if named < 20 || unnamed < 20 {
		t.Fatalf("want the first run without names, and the second with them:\n%s", folded)
	}
}

func TestKernelFramesAreNamedOnlyByTheKernelThatRan(t *testing.T) {
	b := newBench(t)
	b.record("-e cpu-clock -F 999 -g", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=30")
	id, _, _ := strings.Cut(b.perf("buildid-list", "-k", "-i", "perf.data"), "\n")
	named := b.report("-f", "folded", "perf.data").OK(t)
	tb.WantText(t, named, "vfs_read_[k]")

	// The recording and perf's copy of the symbols now seem to be of another kernel.
	foreign := strings.Repeat("ab", len(id)/2)
	b.write("perf.data", []byte(strings.ReplaceAll(string(b.read("perf.data")), unhex(t, id), unhex(t, foreign))))
	result := b.report("-f", "folded", "perf.data")
	if strings.Contains(result.OK(t), "vfs_read") {
		t.Fatalf("another kernel has the names of this one:\n%s", result.Stdout)
	}
	tb.WantText(t, result.Stderr, "kernel frames have no names")
	b.write(".debug/.build-id/ab/"+foreign[2:]+"/kallsyms", b.read(".debug/.build-id/"+id[:2]+"/"+id[2:]+"/kallsyms"))
	if again := b.report("-f", "folded", "perf.data").OK(t); again != named {
		t.Fatalf("perf's cache gives\n%s\nand this kernel gave\n%s", again, named)
	}
}

func TestInterruptLeavesTimeForPerfsLastSamples(t *testing.T) {
	b := newBench(t)
	b.record("-e cpu-clock -F 999 --call-graph dwarf -o -", program(t), "30")
	data := b.read("perf.data")
	cmd := b.command(tb.Gostack(t), "report", "-f", "folded", "-o", "out.folded", "-")
	in, err := cmd.StdinPipe()
	tb.Check(t, err)
	messages, err := cmd.StderrPipe()
	tb.Check(t, err)
	tb.Check(t, cmd.Start())
	defer func() { _ = cmd.Process.Kill() }()
	// This is more than a pipe holds, so gostack is reading by the time that it is written.
	_, err = in.Write(data[:len(data)/2])
	tb.Check(t, err)
	tb.Check(t, cmd.Process.Signal(syscall.SIGINT))
	line, _ := bufio.NewReader(messages).ReadString('\n')
	tb.WantText(t, line, "reading on until perf ends")
	_, err = in.Write(data[len(data)/2:])
	tb.Check(t, err)
	tb.Check(t, in.Close())
	tb.Check(t, cmd.Wait())
	if got, want := string(b.read("out.folded")), b.report("-f", "folded", "perf.data").OK(t); got != want {
		t.Fatalf("the pipe gives\n%s\nand the file\n%s", got, want)
	}
}

func unhex(t *testing.T, digits string) string {
	t.Helper()
	raw, err := hex.DecodeString(digits)
	tb.Check(t, err)
	return string(raw)
}
