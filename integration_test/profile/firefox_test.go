package profile_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tb "gostack/internal/testbed"
)

// firefox is driven over loopback by its Marionette protocol, which needs no other program.
type firefox struct {
	connection net.Conn
	replies    *bufio.Reader
	id         int
}

// Marionette itself turns off updates, telemetry and the like.
const firefoxPreferences = `user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
`

func startFirefox(t *testing.T) driver {
	t.Helper()
	dir := tb.TempDir(t)
	tb.Check(t, os.WriteFile(filepath.Join(dir, "user.js"), []byte(firefoxPreferences), 0o644))
	cmd := exec.Command(tb.Tool(t, "firefox-esr"), "--headless", "--marionette", "--offline", "--no-remote", "--profile", dir)
	cmd.Env = append(os.Environ(), "HOME="+dir, "TZ="+browserZone, "MOZ_CRASHREPORTER_DISABLE=1")
	tb.Launch(t, cmd)
	var port []byte
	tb.Eventually(t, "Firefox listens", func() bool {
		port, _ = os.ReadFile(filepath.Join(dir, "MarionetteActivePort"))
		return len(port) > 0
	})
	connection, err := net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
	tb.Check(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	tb.Check(t, connection.SetDeadline(time.Now().Add(browserPatience)))
	f := &firefox{connection: connection, replies: bufio.NewReader(connection)}
	f.receive(t) // its greeting
	f.call(t, "WebDriver:NewSession", fmt.Sprintf(`{"timeouts":{"script":%d}}`, browserPatience.Milliseconds()))
	return f
}

// receive reads one message, which follows its length and a colon.
func (f *firefox) receive(t *testing.T) []byte {
	t.Helper()
	var length int
	_, err := fmt.Fscanf(f.replies, "%d:", &length)
	tb.Check(t, err)
	message := make([]byte, length)
	_, err = io.ReadFull(f.replies, message)
	tb.Check(t, err)
	return message
}

func (f *firefox) call(t *testing.T, method, params string) json.RawMessage {
	t.Helper()
	f.id++
	command := fmt.Sprintf(`[0,%d,%q,%s]`, f.id, method, params)
	_, err := fmt.Fprintf(f.connection, "%d:%s", len(command), command)
	tb.Check(t, err)
	var reply [4]json.RawMessage
	tb.Check(t, json.Unmarshal(f.receive(t), &reply))
	if failure := string(reply[2]); failure != "null" {
		t.Fatalf("%s %s: %s", method, params, failure)
	}
	return reply[3]
}

func (f *firefox) eval(t *testing.T, expression string) string {
	t.Helper()
	var result struct{ Value string }
	params := fmt.Sprintf(`{"script":%q,"args":[]}`, "return String("+expression+")")
	tb.Check(t, json.Unmarshal(f.call(t, "WebDriver:ExecuteScript", params), &result))
	return result.Value
}

func (f *firefox) navigate(t *testing.T, url string) {
	t.Helper()
	f.call(t, "WebDriver:Navigate", fmt.Sprintf(`{"url":%q}`, url))
}

func (f *firefox) back(t *testing.T) {
	t.Helper()
	f.call(t, "WebDriver:Back", "{}")
}

func (f *firefox) resize(t *testing.T, width, height int) {
	t.Helper()
	f.call(t, "WebDriver:SetWindowRect", fmt.Sprintf(`{"width":%d,"height":%d}`, width, height))
}

func (f *firefox) perform(t *testing.T, device string, actions ...string) {
	t.Helper()
	f.call(t, "WebDriver:PerformActions", fmt.Sprintf(`{"actions":[{"type":%q,"id":%[1]q,"actions":[%s]}]}`, device, strings.Join(actions, ",")))
}

func (f *firefox) mouse(t *testing.T, action mouseAction, x, y int) {
	t.Helper()
	f.perform(t, "pointer", map[mouseAction]string{
		move:    fmt.Sprintf(`{"type":"pointerMove","x":%d,"y":%d}`, x, y),
		press:   `{"type":"pointerDown","button":0}`,
		release: `{"type":"pointerUp","button":0}`,
	}[action])
}

func keyAction(kind string, r rune) string {
	return fmt.Sprintf(`{"type":%q,"value":%q}`, kind, string(r))
}

func (f *firefox) key(t *testing.T, k key) {
	t.Helper()
	const shift = '\ue008'
	if k.shifted {
		f.perform(t, "key", keyAction("keyDown", shift))
		defer f.perform(t, "key", keyAction("keyUp", shift))
	}
	f.write(t, string(k.webDriver))
}

func (f *firefox) write(t *testing.T, text string) {
	t.Helper()
	var actions []string
	for _, r := range text {
		actions = append(actions, keyAction("keyDown", r), keyAction("keyUp", r))
	}
	f.perform(t, "key", actions...)
}
