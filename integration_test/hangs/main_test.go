// These tests read the summary as a user would: at the end of the log of a hung job.
package hangs_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	// The tests run a binary, so only this tells the test cache that they
	// depend on its source.
	_ "gostack/internal/cli"
	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

// A job is a command that hangs. It prints "ready" once nothing but its hang is
// left to happen, so it must not be in a short sleep by then.
type job struct {
	// source is a file below testdata/hangs. The log must name each of its lines that has "HERE".
	source string
	// command gets the whole path of the source.
	command func(t *testing.T, source string) []string
	// flags are added to those of "gostack run".
	flags []string
	// busy is how many threads never sleep. Their states cannot show that such a
	// job has got to its hang, so until is a pattern that its dumps match by then.
	busy  int
	until string
	// The end of the log must match each pattern of want, and none of never. In
	// them, READY stands for what the job printed after "ready".
	want, never []string
}

// screen is how many lines of a log's end a person is taken to read.
const screen = 25

func explainAll(t *testing.T, jobs []job) {
	t.Helper()
	t.Parallel()
	for _, j := range jobs {
		t.Run(j.source, func(t *testing.T) {
			t.Parallel()
			j.explain(t)
		})
	}
}

func (j job) explain(t *testing.T) {
	source := tb.Fixture(filepath.Join("hangs", j.source))
	log, ready := j.hang(t, j.command(t, source))
	lines := strings.Split(strings.TrimSuffix(log, "\n"), "\n")
	end := strings.Join(lines[max(len(lines)-screen, 0):], "\n")
	t.Log("\n" + end[max(strings.Index(end, "Summary of "), 0):])
	matches := func(pattern string) bool {
		return regexp.MustCompile("(?m)" + strings.ReplaceAll(pattern, "READY", regexp.QuoteMeta(ready))).MatchString(end)
	}
	for _, pattern := range slices.Concat([]string{"^Summary of "}, markedLines(t, source), j.want) {
		if !matches(pattern) {
			t.Errorf("the last %d lines do not match %s", screen, pattern)
		}
	}
	for _, pattern := range j.never {
		if matches(pattern) {
			t.Errorf("the last %d lines match %s", screen, pattern)
		}
	}
}

// markedLines returns a pattern for each line that is marked, as the summary would name it.
func markedLines(t *testing.T, source string) []string {
	t.Helper()
	text, err := os.ReadFile(source)
	tb.Check(t, err)
	var patterns []string
	for i, line := range strings.Split(string(text), "\n") {
		if strings.Contains(line, "HERE") {
			patterns = append(patterns, regexp.QuoteMeta(fmt.Sprintf("(%s:%d)", filepath.Base(source), i+1)))
		}
	}
	return patterns
}

// hang runs a command until it hangs, and then cancels it as a CI runner would.
func (j job) hang(t *testing.T, command []string) (log, ready string) {
	t.Helper()
	dir := tb.TempDir(t)
	file, err := os.Create(filepath.Join(dir, "log"))
	tb.Check(t, err)
	defer file.Close()
	cmd := exec.Command(tb.Gostack(t), slices.Concat([]string{"run"}, j.flags, []string{"--"}, command)...)
	cmd.Dir = dir
	cmd.Stderr = file
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p := tb.Launch(t, cmd)
	ready = p.Expect("ready")
	if j.busy > 0 {
		child := strconv.Itoa(procfs.Descendants(p.PID)[0])
		hung := regexp.MustCompile(j.until)
		tb.Steadily(t, "the job shows "+j.until, 3, func() bool { return hung.MatchString(tb.Run(t, "--no-lines", child).Stdout) })
	}
	awaitQuiet(t, p.PID, j.busy)
	tb.Check(t, syscall.Kill(p.PID, syscall.SIGTERM))
	tb.Eventually(t, "gostack has ended", func() bool { return tb.States(p.PID)[p.PID] == 'Z' })
	text, err := os.ReadFile(file.Name())
	tb.Check(t, err)
	return string(text), ready
}

// awaitQuiet waits until, at several looks in a row, no more than some threads of
// a process's descendants are awake.
func awaitQuiet(t *testing.T, root, busy int) {
	t.Helper()
	tb.Steadily(t, "the job is asleep", 5, func() bool { return tb.Awake(procfs.Descendants(root)...) <= busy })
}
