// These tests are of "gostack report" on what "perf record" writes. They record
// only programs that they start.
package perfdata_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	// The tests run a binary, so only this tells the test cache that they
	// depend on its source.
	_ "gostack/internal/cli"
	tb "gostack/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

// A bench is a directory for recordings, and the home in which perf keeps its cache.
type bench struct {
	*testing.T
	dir string
}

func newBench(t *testing.T) bench {
	t.Helper()
	t.Parallel()
	return bench{t, tb.TempDir(t)}
}

func (b bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b bench) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = b.dir
	cmd.Env = []string{"HOME=" + b.dir, "PATH=" + os.Getenv("PATH")}
	return cmd
}

func (b bench) perf(args ...string) string {
	b.Helper()
	return tb.Finish(b, b.command(tb.Perf(b), args...)).OK(b)
}

// record makes perf.data of a command, which follows the flags.
func (b bench) record(flags string, command ...string) {
	b.Helper()
	args := slices.Concat(strings.Fields("record -q --no-bpf-event -m 1024 "+flags), command)
	if !strings.Contains(flags, "-o -") {
		b.perf(slices.Insert(args, 1, "-o", "perf.data")...)
		return
	}
	b.write("perf.data", []byte(b.perf(args...)))
}

func (b bench) report(args ...string) tb.Result {
	b.Helper()
	return tb.Finish(b, b.command(tb.Gostack(b), append([]string{"report"}, args...)...))
}

func (b bench) read(name string) []byte {
	b.Helper()
	if !filepath.IsAbs(name) {
		name = b.path(name)
	}
	data, err := os.ReadFile(name)
	tb.Check(b, err)
	return data
}

// write replaces what a file holds, and keeps its inode if it has one.
func (b bench) write(name string, data []byte) {
	b.Helper()
	tb.Check(b, os.MkdirAll(filepath.Dir(b.path(name)), 0o755))
	tb.Check(b, os.WriteFile(b.path(name), data, 0o644))
}

// install puts a new file at a path. Another process writes it, since a child
// that a parallel test forks meanwhile would keep it open and so unable to run.
func (b bench) install(program, name string) string {
	b.Helper()
	tb.Output(b, "install", "-D", program, b.path(name))
	return b.path(name)
}

func program(t *testing.T, flags ...string) string {
	t.Helper()
	return tb.Compile(t, "gcc", "recorded.c", append([]string{"-O1", "-g", "-fno-omit-frame-pointer"}, flags...)...)
}

// weight adds up the folded stacks that hold some text.
func weight(t *testing.T, folded, part string) (sum int) {
	t.Helper()
	for line := range strings.Lines(folded) {
		at := strings.LastIndexByte(line, ' ')
		n, err := strconv.Atoi(strings.TrimSpace(line[at+1:]))
		tb.Check(t, err)
		if strings.Contains(line[:at]+";", part) {
			sum += n
		}
	}
	return sum
}
