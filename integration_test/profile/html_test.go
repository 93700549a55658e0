package profile_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// A browser is headless Chromium, driven over a pipe by its DevTools protocol.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	id       int
	session  string
	// requests and failures are what the page has loaded and thrown.
	requests, failures []string
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	cmd := exec.Command(tb.Tool(t, "chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--remote-debugging-pipe",
		"--disable-background-networking", "--disable-component-update", "--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND",
		"--window-size=1200,900", "--user-data-dir="+tb.TempDir(t))
	theirIn, commands, err := os.Pipe()
	tb.Check(t, err)
	replies, theirOut, err := os.Pipe()
	tb.Check(t, err)
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	tb.Launch(t, cmd)
	_, _ = theirIn.Close(), theirOut.Close()
	t.Cleanup(func() { _, _ = commands.Close(), replies.Close() })
	tb.Check(t, replies.SetReadDeadline(time.Now().Add(5*time.Minute)))
	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	target := b.call("Target.createTarget", `{"url":"about:blank"}`).TargetID
	b.session = b.call("Target.attachToTarget", fmt.Sprintf(`{"targetId":%q,"flatten":true}`, target)).SessionID
	b.call("Runtime.enable", "{}")
	b.call("Network.enable", "{}")
	return b
}

type browserReply struct {
	TargetID, SessionID string
	Result              struct{ Value string }
	ExceptionDetails    json.RawMessage
}

func (b *browser) call(method, params string) browserReply {
	b.t.Helper()
	b.id++
	_, err := fmt.Fprintf(b.commands, `{"id":%d,"sessionId":%q,"method":%q,"params":%s}`+"\x00", b.id, b.session, method, params)
	tb.Check(b.t, err)
	for {
		data, err := b.replies.ReadBytes(0)
		tb.Check(b.t, err)
		var message struct {
			ID     int
			Method string
			Params struct{ Request struct{ URL string } }
			Result browserReply
			Error  json.RawMessage
		}
		tb.Check(b.t, json.Unmarshal(data[:len(data)-1], &message))
		switch {
		case message.Error != nil || message.Result.ExceptionDetails != nil:
			b.t.Fatalf("%s %s: %s", method, params, data)
		case message.Method == "Network.requestWillBeSent":
			b.requests = append(b.requests, message.Params.Request.URL)
		case message.Method == "Runtime.exceptionThrown":
			b.failures = append(b.failures, string(data))
		case message.ID == b.id:
			return message.Result
		}
	}
}

func (b *browser) eval(expression string) string {
	b.t.Helper()
	return b.call("Runtime.evaluate", fmt.Sprintf(`{"expression":%q}`, "String("+expression+")")).Result.Value
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.requests = nil
	b.call("Page.navigate", fmt.Sprintf(`{"url":%q}`, "file://"+path))
	tb.Eventually(b.t, "the page has loaded", func() bool { return b.eval(`location.pathname + document.readyState`) == path+"complete" })
}

// mouse acts at a share of an element's width, some pixels below its top.
func (b *browser) mouse(action, id string, across float64, down int) {
	b.t.Helper()
	at := b.eval(fmt.Sprintf(`(r => '"x":' + (r.left + %g * r.width) + ',"y":' + (r.top + %d))(document.getElementById(%q).getBoundingClientRect())`, across, down, id))
	b.call("Input.dispatchMouseEvent", fmt.Sprintf(`{"type":%q,%s,"button":"left","clickCount":1}`, action, at))
}

func (b *browser) click(id string, across float64, down int) {
	b.t.Helper()
	for _, action := range []string{"mouseMoved", "mousePressed", "mouseReleased"} {
		b.mouse(action, id, across, down)
	}
}

func (b *browser) search(text string) {
	b.t.Helper()
	b.eval(`document.getElementById("search").select()`)
	b.click("search", 0.5, 8)
	b.eval(`document.getElementById("search").select()`)
	b.call("Input.insertText", fmt.Sprintf(`{"text":%q}`, text))
}

func (b *browser) want(id, text string) {
	b.t.Helper()
	if got := b.eval(fmt.Sprintf(`document.getElementById(%q).textContent`, id)); !strings.HasPrefix(got, text) || len(b.failures) > 0 {
		b.t.Fatalf("#%s says %q, want %q; errors: %s", id, got, text, b.failures)
	}
}

// flameRow returns the middle of a row of the flame graph.
func flameRow(depth int) int { return 18*depth + 9 }

// A madeProfile is a saved profile that a test writes.
type madeProfile struct {
	strings.Builder
	locations     map[string]int
	stacks, ticks int
}

func makeProfile(process string, threads ...string) *madeProfile {
	m := &madeProfile{locations: map[string]int{}}
	m.add(stack.Record{Version: 1, Profile: &stack.Header{Host: "here", Mode: stack.Wall, Rate: 100}})
	m.add(stack.Record{Process: &stack.Program{ID: 1, PID: 10, Name: process}})
	for i, name := range threads {
		m.add(stack.Record{Thread: &stack.Track{ID: i + 1, Process: 1, TID: 10 + i, Name: name}})
	}
	return m
}

func (m *madeProfile) add(r stack.Record) { _ = json.NewEncoder(m).Encode(r) }

// sample defines a stack, outermost function first, and returns a sample of it.
func (m *madeProfile) sample(thread int, state string, functions ...string) stack.Sample {
	var ids []int
	for _, name := range functions {
		if m.locations[name] == 0 {
			m.locations[name] = len(m.locations) + 1
			m.add(stack.Record{Location: &stack.Location{ID: m.locations[name], Frames: []stack.Frame{{Function: name}}}})
		}
		ids = append([]int{m.locations[name]}, ids...)
	}
	m.stacks++
	m.add(stack.Record{Stack: &stack.Path{ID: m.stacks, Locations: ids, End: stack.Complete}})
	return stack.Sample{Thread: thread, Stack: m.stacks, State: state}
}

func (m *madeProfile) tick(times int, samples ...stack.Sample) {
	for range times {
		m.add(stack.Record{Tick: &stack.Tick{AtUS: int64(m.ticks) * 10000, Weight: 1, Samples: samples}})
		m.ticks++
	}
}

func (m *madeProfile) save(t *testing.T) string {
	t.Helper()
	ticks := int64(m.ticks)
	m.add(stack.Record{End: &stack.Summary{DurationUS: ticks * 10000, Wanted: ticks, Taken: ticks}})
	path := filepath.Join(tb.TempDir(t), "made.jsonl")
	tb.Check(t, os.WriteFile(path, []byte(m.String()), 0o644))
	return path
}

func (m *madeProfile) page(t *testing.T) string {
	t.Helper()
	path := m.save(t)
	tb.Run(t, "report", path, "-o", path+".html").OK(t)
	return path + ".html"
}

func TestHTMLInABrowser(t *testing.T) {
	const hostile = `</script><script>window.hacked=1</script><!--<img src=x>`
	m := makeProfile("app", "worker", hostile)
	idle := m.sample(2, "sleeping", "start", "wait")
	m.tick(150, m.sample(1, "running", "main", "parse", "alloc"), idle)
	m.tick(50, m.sample(1, "running", "main", "</script>", hostile, "alloc"), idle)
	b := startBrowser(t)
	b.open(m.page(t))
	b.want("status", "400 samples")

	// Frames are in order of name: </script> takes the first eighth, and parse the next three.
	b.click("flame", 0.06, flameRow(3))
	b.want("status", "</script>: 50 samples, 12.5%")
	b.mouse("mouseMoved", "flame", 0.9, flameRow(4))
	b.want("tip", hostile+"\n50 samples")
	b.click("flame", 0.5, flameRow(0))
	b.click("flame", 0.3, flameRow(3))
	b.want("status", "parse: 150 samples, 37.5%")
	b.click("reset", 0.5, 8)

	pixel := fmt.Sprintf(`document.getElementById("flame").getContext("2d").getImageData(400, %d, 1, 1).data`, flameRow(3))
	plain := b.eval(pixel)
	for text, share := range map[string]string{"</script>": "12.5%", "^(alloc|main)$": "50.0%", "(": "0.0%"} {
		b.search(text)
		b.want("matched", "Matched: "+share)
	}
	b.search("pars")
	if b.eval(pixel) == plain {
		t.Fatal("a search does not colour its frames")
	}

	b.click("invert", 0.5, 6)
	b.click("flame", 0.25, flameRow(1))
	b.want("status", "alloc: 200 samples, 50.0%")
	b.click("flame", 0.9, flameRow(2))
	b.want("status", hostile+": 50 samples")
	b.click("invert", 0.5, 6)

	b.click("timeline", 0.05, 7) // the name of the busiest thread
	b.want("status", "200 samples")
	b.want("matched", "Matched: 75.0%")
	b.mouse("mousePressed", "timeline", 0.85, 7)
	b.mouse("mouseMoved", "timeline", 0.9, 7)
	b.mouse("mouseReleased", "timeline", 0.95, 7)
	b.want("window", "Window: 1.6")
	b.search("</script>")
	b.want("matched", "Matched: 100.0%")

	b.click("reset", 0.5, 8)
	b.eval(`(s => { s.selectedIndex = 2; s.dispatchEvent(new Event("change")) })(document.getElementById("thread"))`)
	b.click("flame", 0.5, flameRow(3))
	b.want("status", "wait: 200 samples, 100.0%")
	if b.eval("window.hacked") != "undefined" || len(b.requests) != 1 {
		t.Fatalf("the page ran a name, or loaded something: %q", b.requests)
	}

	t.Run("50,000 stacks", func(t *testing.T) {
		b.t = t
		m := makeProfile("app", "worker")
		for i := range 50000 {
			functions := []string{"main"}
			for depth, rest := 0, i; depth < 20; depth, rest = depth+1, rest/4 {
				functions = append(functions, fmt.Sprintf("f%d_%d", depth, (rest+i/1000*depth)%4))
			}
			m.tick(1, m.sample(1, "running", functions...))
		}
		b.open(m.page(t))
		b.want("status", "50,000 samples")
		b.search("^f0_1$")
		b.want("matched", "Matched: 25.0%")
		b.click("flame", 0.1, flameRow(3))
		b.want("status", "f0_0: 12,500 samples")
		timed := func(script string) string {
			return b.eval("(start => { " + script + "; return Math.round(performance.now() - start) })(performance.now())")
		}
		t.Logf("milliseconds to load %s, reset %s, invert %s", b.eval(`Math.round(performance.getEntriesByType("navigation")[0].domComplete)`),
			timed(`document.getElementById("reset").click()`), timed(`document.getElementById("invert").click()`))
		b.want("status", "50,000 samples")
	})

	t.Run("a dump, and no samples", func(t *testing.T) {
		b.t = t
		page := filepath.Join(tb.TempDir(t), "dump.html")
		tb.Run(t, "report", tb.Fixture("saved/dump-v1.json"), "-o", page).OK(t)
		b.open(page)
		b.want("status", "3 samples")
		b.open(makeProfile("app").page(t))
		b.want("status", "No samples")
	})
}
