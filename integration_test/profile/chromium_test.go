package profile_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	tb "gostack/internal/testbed"
)

// chromium is driven over a pipe by its DevTools protocol.
type chromium struct {
	commands *os.File
	replies  *bufio.Reader
	id       int
	session  string
	// requests are what the page has loaded.
	requests []string
}

func startChromium(t *testing.T) driver {
	t.Helper()
	cmd := exec.Command(tb.Tool(t, "chromium"), "--headless", "--disable-gpu", "--disable-dev-shm-usage", "--remote-debugging-pipe",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic", "--no-first-run",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+tb.TempDir(t))
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	cmd.Env = append(os.Environ(), "TZ="+browserZone)
	theirIn, commands, err := os.Pipe()
	tb.Check(t, err)
	replies, theirOut, err := os.Pipe()
	tb.Check(t, err)
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	tb.Launch(t, cmd)
	_, _ = theirIn.Close(), theirOut.Close()
	t.Cleanup(func() { _, _ = commands.Close(), replies.Close() })
	tb.Check(t, replies.SetReadDeadline(time.Now().Add(browserPatience)))
	c := &chromium{commands: commands, replies: bufio.NewReader(replies)}
	target := c.call(t, "Target.createTarget", `{"url":"about:blank"}`).TargetID
	c.session = c.call(t, "Target.attachToTarget", fmt.Sprintf(`{"targetId":%q,"flatten":true}`, target)).SessionID
	c.call(t, "Network.enable", "{}")
	c.call(t, "Emulation.setFocusEmulationEnabled", `{"enabled":true}`)
	return c
}

type chromiumReply struct {
	TargetID, SessionID string
	Result              struct{ Value string }
	ExceptionDetails    json.RawMessage
	CurrentIndex        int
	Entries             []struct{ ID int }
}

func (c *chromium) call(t *testing.T, method, params string) chromiumReply {
	t.Helper()
	c.id++
	_, err := fmt.Fprintf(c.commands, `{"id":%d,"sessionId":%q,"method":%q,"params":%s}`+"\x00", c.id, c.session, method, params)
	tb.Check(t, err)
	for {
		data, err := c.replies.ReadBytes(0)
		tb.Check(t, err)
		var message struct {
			ID     int
			Method string
			Params struct{ Request struct{ URL string } }
			Result chromiumReply
			Error  json.RawMessage
		}
		tb.Check(t, json.Unmarshal(data[:len(data)-1], &message))
		switch {
		case message.Error != nil || message.Result.ExceptionDetails != nil:
			t.Fatalf("%s %s: %s", method, params, data)
		case message.Method == "Network.requestWillBeSent":
			c.requests = append(c.requests, message.Params.Request.URL)
		case message.ID == c.id:
			return message.Result
		}
	}
}

func (c *chromium) eval(t *testing.T, expression string) string {
	t.Helper()
	return c.call(t, "Runtime.evaluate", fmt.Sprintf(`{"expression":%q}`, "String("+expression+")")).Result.Value
}

func (c *chromium) navigate(t *testing.T, url string) {
	t.Helper()
	c.requests = nil
	c.call(t, "Page.navigate", fmt.Sprintf(`{"url":%q}`, url))
}

func (c *chromium) back(t *testing.T) {
	t.Helper()
	history := c.call(t, "Page.getNavigationHistory", "{}")
	c.call(t, "Page.navigateToHistoryEntry", fmt.Sprintf(`{"entryId":%d}`, history.Entries[history.CurrentIndex-1].ID))
}

func (c *chromium) resize(t *testing.T, width, height int) {
	t.Helper()
	c.call(t, "Emulation.setDeviceMetricsOverride", fmt.Sprintf(`{"width":%d,"height":%d,"deviceScaleFactor":1,"mobile":false}`, width, height))
}

func (c *chromium) mouse(t *testing.T, action mouseAction, x, y int) {
	t.Helper()
	kind := map[mouseAction]string{move: "mouseMoved", press: "mousePressed", release: "mouseReleased"}[action]
	c.call(t, "Input.dispatchMouseEvent", fmt.Sprintf(`{"type":%q,"x":%d,"y":%d,"button":"left","clickCount":1}`, kind, x, y))
}

func (c *chromium) key(t *testing.T, k key) {
	t.Helper()
	text, modifiers := "", 0
	if k == enter {
		text = "\r"
	}
	if k.shifted {
		modifiers = 8
	}
	for _, kind := range []string{"keyDown", "keyUp"} {
		c.call(t, "Input.dispatchKeyEvent", fmt.Sprintf(`{"type":%q,"key":%q,"windowsVirtualKeyCode":%d,"text":%q,"modifiers":%d}`, kind, k.name, k.code, text, modifiers))
	}
}

func (c *chromium) write(t *testing.T, text string) {
	t.Helper()
	c.call(t, "Input.insertText", fmt.Sprintf(`{"text":%q}`, text))
}
