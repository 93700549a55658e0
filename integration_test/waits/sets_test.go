package waits_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	tb "gostack/internal/testbed"
)

// A loop is the fixture loops.c, with what it has said of itself.
type loop struct {
	*tb.Program
	port, child, socket string
}

func startLoop(t *testing.T, call string, extra, again int) loop {
	t.Helper()
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil || limit.Max < uint64(extra+again)+100 {
		tb.Unsupported(t, "the right to open "+strconv.Itoa(extra)+" descriptors")
	}
	l := loop{socket: filepath.Join(tb.TempDir(t), "s")}
	l.Program = tb.Launch(t, exec.Command(tb.Compile(t, "gcc", "loops.c", "-O1"), call, l.socket, strconv.Itoa(extra), strconv.Itoa(again)))
	l.port, l.child, _ = strings.Cut(strings.TrimSpace(l.Expect("ready")), " ")
	tb.AwaitAsleep(t, l.PID, 0)
	return l
}

func wantLines(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(`(?m)^    ` + pattern + `$`).MatchString(text) {
			t.Errorf("want the line %q in:\n%.6000s", pattern, text)
		}
	}
}

func TestSetOfAnEventLoopIsListed(t *testing.T) {
	for _, call := range []string{"epoll", "poll", "select"} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			l := startLoop(t, call, 5, 0)
			text := tb.Run(t, "--no-lines", l.ID()).OK(t)
			connection := `watches TCP socket from 127.0.0.1:` + l.port + ` to 127.0.0.1:\d+`
			child := `process ` + l.child + ` "writer"`
			wantLines(t, text,
				`watches TCP listener on 127.0.0.1:`+l.port+`, with 1 connection to accept \(descriptor \d+\)`,
				connection+` \(descriptor \d+\); and 7 more like it`,
				connection+`, 5 bytes unread \(descriptor \d+\)`,
				`watches the exit of `+child+` \(descriptor \d+\)`,
				`watches data in pipe \d+, written by `+child+` \(descriptor \d+\)`,
				`watches a timer, due in [12]h\S+ and then every 1m30s \(descriptor \d+\)`,
				`watches another epoll set \(descriptor \d+\)`,
				`  watches Unix listener on `+l.socket+` \(descriptor \d+\)`,
				`watches eventfd \(descriptor \d+\); and 4 more like it`)
			// The line of the wait itself is as it was released.
			line := `sleeping in p?` + call + `6?: data in pipe \d+, written by ` + child + `; or pidfd \(descriptor \d+\); or timerfd \(descriptor \d+\); or 17 more descriptors`
			if call == "epoll" {
				line = `sleeping in epoll_p?wait: events on epoll descriptor \d+`
			}
			wantLines(t, text, line)

			saved := filepath.Join(tb.TempDir(t), "dump.json")
			tb.Run(t, "--no-lines", "-o", saved, l.ID()).OK(t)
			wantLines(t, tb.Run(t, "report", saved).OK(t), line, connection+`, 5 bytes unread \(descriptor \d+\)`)
		})
	}
}

func TestLargeSetIsBounded(t *testing.T) {
	for _, c := range []struct {
		call          string
		extra, again  int
		want, summary string
	}{
		{"epoll", 3000, 0, `watches 2503 more descriptors`, `.*, 2503 descriptors not examined`},
		{"epoll", 400, 249, `watches 99503 more descriptors`, `.*, 99503 descriptors not examined`},
		{"poll", 10000, 0, `watches 9503 more descriptors`, `.*, 9503 descriptors not examined`},
		{"epoll", 10000, 0, `its set was not read: the process has up to \d{5} descriptors, and listing so many would hold it up`, `an epoll set that was not read: `},
	} {
		t.Run(c.call+strconv.Itoa(c.extra), func(t *testing.T) {
			t.Parallel()
			l := startLoop(t, c.call, c.extra, c.again)
			text := tb.Run(t, "--no-lines", l.ID()).OK(t)
			wantLines(t, text, c.want, `LWP \d+ .* waits for events on `+c.summary+`.*`)
			if json := tb.Run(t, "--no-lines", "-f", "json", l.ID()).OK(t); len(text) > 5000 || len(json) > 10000 {
				t.Errorf("got %d bytes of text and %d of JSON", len(text), len(json))
			}
		})
	}
}

func TestSummaryNamesThePortThatKeepsNodeAlive(t *testing.T) {
	t.Parallel()
	node := tb.Launch(t, exec.Command(tb.Tool(t, "node"), tb.Fixture("forgotten.js")))
	address := strings.TrimSpace(node.Expect("ready"))
	tb.AwaitAsleep(t, node.PID, 0)
	_, summary, _ := strings.Cut(tb.Run(t, "--no-lines", node.ID()).OK(t), "\nSummary of ")
	tb.WantText(t, summary, "TCP listener on "+address)
}
