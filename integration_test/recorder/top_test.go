package recorder_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	tb "gostack/internal/testbed"
)

// A terminal is a pseudo-terminal with "gostack top" on it.
type terminal struct {
	t             *testing.T
	cmd           *exec.Cmd
	master, slave *os.File
	modes         unix.Termios

	mu     sync.Mutex
	output []byte
}

func startTop(t *testing.T, args ...string) *terminal {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	tb.Check(t, err)
	tb.Check(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	tb.Check(t, err)
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	tb.Check(t, err)
	term := &terminal{t: t, master: master, slave: slave, cmd: exec.Command(tb.Gostack(t), append([]string{"top"}, args...)...)}
	term.modes = term.presentModes()
	term.resize(80, 24)
	term.cmd.Dir = tb.TempDir(t)
	term.cmd.Env = append(os.Environ(), "TERM=xterm")
	term.cmd.Stdin, term.cmd.Stdout, term.cmd.Stderr = slave, slave, slave
	term.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	tb.Check(t, term.cmd.Start())
	t.Cleanup(func() {
		if term.cmd.ProcessState == nil {
			_ = syscall.Kill(-term.cmd.Process.Pid, syscall.SIGKILL)
			_ = term.cmd.Wait()
		}
		_ = slave.Close()
		_ = master.Close()
		if t.Failed() {
			t.Logf("the last screen:\n%s", strings.Join(term.screen(), "\n"))
		}
	})
	go term.collect()
	return term
}

func (term *terminal) collect() {
	buffer := make([]byte, 4096)
	for {
		n, err := term.master.Read(buffer)
		if err != nil {
			return
		}
		term.mu.Lock()
		term.output = append(term.output, buffer[:n]...)
		term.mu.Unlock()
	}
}

func (term *terminal) text() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return string(term.output)
}

func (term *terminal) presentModes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(term.slave.Fd()), unix.TCGETS)
	tb.Check(term.t, err)
	return *modes
}

func (term *terminal) resize(columns, rows uint16) {
	tb.Check(term.t, unix.IoctlSetWinsize(int(term.slave.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: columns, Row: rows}))
}

func (term *terminal) press(keys string) {
	_, err := term.master.WriteString(keys)
	tb.Check(term.t, err)
}

var control = regexp.MustCompile("\x1b\\[[0-9;?]*[a-zA-Z]")

// screen returns the lines since the cursor last went home, as it does for each drawing.
func (term *terminal) screen() []string {
	text := term.text()
	return strings.Split(control.ReplaceAllString(text[max(strings.LastIndex(text, "\x1b[H"), 0):], ""), "\r\n")
}

// await waits for a whole screen that matches each pattern, or does not if it starts with "!".
func (term *terminal) await(patterns ...string) {
	term.t.Helper()
	tb.Eventually(term.t, fmt.Sprintf("the screen has %q", patterns), func() bool {
		size, err := unix.IoctlGetWinsize(int(term.slave.Fd()), unix.TIOCGWINSZ)
		tb.Check(term.t, err)
		lines := term.screen()
		matches := len(lines) == int(size.Row) && len(lines[0]) == int(size.Col) && len(lines[len(lines)-1]) == int(size.Col)
		for _, pattern := range patterns {
			pattern, absent := strings.CutPrefix(pattern, "!")
			matches = matches && regexp.MustCompile(pattern).MatchString(strings.Join(lines, "\n")) != absent
		}
		return matches
	})
}

// awaitEnd checks the exit code and the terminal, and returns what came after the screen.
func (term *terminal) awaitEnd(code int) (after func() string) {
	term.t.Helper()
	_ = term.cmd.Wait()
	if got := term.cmd.ProcessState.ExitCode(); got != code || term.presentModes() != term.modes {
		term.t.Fatalf("exit code %d, with the modes %+v in place of %+v", got, term.presentModes(), term.modes)
	}
	const cursorAndMainScreen = "\x1b[?25h\x1b[?1049l"
	tb.Eventually(term.t, "the screen is left", func() bool {
		return strings.LastIndex(term.text(), cursorAndMainScreen) > strings.LastIndex(term.text(), "\x1b[H")
	})
	return func() string { return term.text()[strings.LastIndex(term.text(), cursorAndMainScreen):] }
}

func TestTopShowsAndObeysItsKeys(t *testing.T) {
	t.Parallel()
	target := startNative(t)
	term := startTop(t, "-p", target.ID())
	wait := strconv.Itoa(tb.Line(t, "stalls.c", "the wait"))
	term.await(target.ID() + ` +\d+% +stalls +serve \(stalls.c:` + wait + `\) +events on epoll`)

	do(target, "deadlock")
	// It is to spin for long, so it goes back behind other load.
	_ = unix.Setpriority(unix.PRIO_PROCESS, target.PID, 0)
	target.Send("spin 600000")
	term.await(`Deadlock: LWP \d+ waits for mutex`, `%  rebuild_index`, `CPU\*.*\n *`+target.ID()+` +[1-9]\d*% +stalls +rebuild_index`,
		`cross \(stalls.c:\d+\) +mutex stock, held by LWP \d+`)

	term.press("\r")
	term.await(`LWP `+target.ID()+` "stalls"`, `#\d +handle \(\) at`, "!FUNCTION")
	term.press("\x1b")
	term.await("FUNCTION")
	term.press("sss")
	term.await(`OWN LINE\*.*\n.* cross `)
	term.press("\x1b[H\r")
	term.await(`#\d +cross \(\) at`)

	term.press("/cross(")
	term.await("missing closing")
	term.press("\x7f\r")
	term.await(`cross \(`, "!rebuild_index", "/cross  esc clear")
	term.press("\x1b")
	term.await("rebuild_index")

	term.press(" ")
	term.await("PAUSED")
	title := term.screen()[0]
	term.press("w")
	term.await(`saved gostack-\w+\.jsonl`, "^"+regexp.QuoteMeta(title))
	term.press(" ")
	for _, size := range [][2]uint16{{1, 1}, {20, 5}, {132, 50}} {
		term.resize(size[0], size[1])
		term.await()
	}
	term.await("!PAUSED", "rebuild_index")

	term.press("q")
	term.awaitEnd(0)
	files, err := filepath.Glob(filepath.Join(term.cmd.Dir, "*"))
	if err != nil || len(files) != 1 || len(read(t, files[0]).Incident.Dump.Deadlocks) != 1 {
		t.Fatalf("want one file, with the deadlock; got %q", files)
	}
}

func TestTopRestoresTheTerminalHoweverItEnds(t *testing.T) {
	t.Parallel()
	signal := func(s syscall.Signal) func(*terminal, *tb.Program) {
		return func(term *terminal, _ *tb.Program) { tb.Check(term.t, term.cmd.Process.Signal(s)) }
	}
	for name, end := range map[string]func(*terminal, *tb.Program){
		"Ctrl-C": func(term *terminal, _ *tb.Program) { term.press("\x03") },
		"exit":   func(_ *terminal, target *tb.Program) { target.Send("exit 0") },
		"TERM":   signal(syscall.SIGTERM),
		"HUP":    signal(syscall.SIGHUP),
		"QUIT":   signal(syscall.SIGQUIT),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := startNative(t)
			term := startTop(t, target.ID())
			term.await("OWN LINE")
			end(term, target)
			term.awaitEnd(0)
		})
	}
}

func TestTopHoldsBackTheOutputOfItsCommand(t *testing.T) {
	t.Parallel()
	term := startTop(t, "--", "sh", "-c", `printf 'first\n\033[2Jlast\n'; cat; until [ -e stop ]; do sleep 0.1; done; exit 3`)
	term.await(`\n\\x1b\[2Jlast`, "!first")
	tb.Check(t, os.WriteFile(filepath.Join(term.cmd.Dir, "stop"), nil, 0o644))
	after := term.awaitEnd(3)
	tb.Eventually(t, "its output is printed", func() bool { return strings.Contains(after(), "first") })
}

func TestTopPrintsPlainTextIntoAPipe(t *testing.T) {
	t.Parallel()
	target := startGo(t)
	do(target, "goroutines 7")
	top := tb.Launch(t, exec.Command(tb.Gostack(t), "top", target.ID()))
	for range 2 {
		line := top.Expect(" 7x ")
		if !regexp.MustCompile(`^goroutines +main\.handle\.func\d \(main\.go:\d+\) +select \(no cases\)$`).MatchString(line) {
			t.Fatalf("wrong line for the goroutines: %q", line)
		}
	}
	result := tb.Finish(t, exec.Command("sh", "-c", `"$0" top "$1" | head -1`, tb.Gostack(t), startNative(t).ID()))
	if text := result.OK(t); !strings.Contains(text, `"stalls": CPU `) || strings.Contains(text, "\x1b") || result.Stderr != "" {
		t.Fatalf("want a plain title, and a quiet end once the reader has left; got %q and %q", text, result.Stderr)
	}
}
