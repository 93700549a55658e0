package profile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tb "gostack/internal/testbed"
)

const (
	browserPatience = 9 * time.Minute
	// browserZone is nine hours ahead of UTC.
	browserZone = "Asia/Tokyo"
)

// A driver works a headless browser as a user would.
type driver interface {
	navigate(t *testing.T, url string)
	back(t *testing.T)
	resize(t *testing.T, width, height int)
	eval(t *testing.T, expression string) string
	// mouse presses and releases where it last moved to.
	mouse(t *testing.T, action mouseAction, x, y int)
	key(t *testing.T, k key)
	write(t *testing.T, text string)
}

type mouseAction int

const (
	move mouseAction = iota
	press
	release
)

// A key has its name in events, its code for Chromium, and its character for WebDriver.
type key struct {
	name      string
	code      int
	webDriver rune
	shifted   bool
}

var (
	backspace  = key{name: "Backspace", code: 8, webDriver: '\ue003'}
	tab        = key{name: "Tab", code: 9, webDriver: '\ue004'}
	enter      = key{name: "Enter", code: 13, webDriver: '\ue006'}
	escape     = key{name: "Escape", code: 27, webDriver: '\ue00c'}
	right      = key{name: "ArrowRight", code: 39, webDriver: '\ue014'}
	shiftRight = key{name: "ArrowRight", code: 39, webDriver: '\ue014', shifted: true}
	down       = key{name: "ArrowDown", code: 40, webDriver: '\ue015'}
)

// A browser is a driver in the hands of one test.
type browser struct {
	t *testing.T
	driver
}

// spies note the page's errors, and the text that each canvas has been given since it was last cleared.
const spies = `(() => {
	window.failures = [];
	addEventListener("error", event => failures.push(event.message));
	const prototype = CanvasRenderingContext2D.prototype, {fillText, scale} = prototype;
	window.drawn = new Map();
	prototype.scale = function (...args) { drawn.set(this.canvas.id, []); scale.apply(this, args); };
	prototype.fillText = function (...args) { drawn.get(this.canvas.id).push(args[0]); fillText.apply(this, args); };
})()`

func (b browser) run(expression string) string {
	b.t.Helper()
	return b.eval(b.t, expression)
}

func (b browser) awaitPage(path string) {
	b.t.Helper()
	b.wantValue("location.pathname + document.readyState", path+"complete")
}

func (b browser) open(path string) {
	b.t.Helper()
	b.navigate(b.t, "file://"+path)
	b.awaitPage(path)
	b.run(spies)
}

func element(id string) string { return fmt.Sprintf("document.getElementById(%q)", id) }

// point acts at a share of an element's width, some pixels below its top.
func (b browser) point(id string, across float64, down int, actions ...mouseAction) {
	b.t.Helper()
	var x, y int
	at := b.run(fmt.Sprintf(`(r => Math.round(r.left + %g * r.width) + " " + Math.round(r.top + %d))(%s.getBoundingClientRect())`, across, down, element(id)))
	_, err := fmt.Sscan(at, &x, &y)
	tb.Check(b.t, err)
	for _, action := range append([]mouseAction{move}, actions...) {
		b.mouse(b.t, action, x, y)
	}
}

func (b browser) click(id string) {
	b.t.Helper()
	b.point(id, 0.5, 6, press, release)
}

// flameRow returns the middle of a row of the flame graph.
func flameRow(depth int) int { return 18*depth + 9 }

func (b browser) clickFrame(across float64, depth int) {
	b.t.Helper()
	b.point("flame", across, flameRow(depth), press, release)
}

func (b browser) colorOfFrame(across float64, depth int) (red, green, blue int) {
	b.t.Helper()
	// The top of a row has no text.
	pixel := b.run(fmt.Sprintf(`(c => c.getContext("2d").getImageData(%g * c.width, %d, 1, 1).data.join(" "))(%s)`, across, 18*depth+1, element("flame")))
	_, err := fmt.Sscan(pixel, &red, &green, &blue)
	tb.Check(b.t, err)
	return red, green, blue
}

// fill replaces the text of a field.
func (b browser) fill(id, text string) {
	b.t.Helper()
	b.run(element(id) + ".focus(), " + element(id) + ".select()")
	b.write(b.t, text)
}

func (b browser) press(keys ...key) {
	b.t.Helper()
	for _, k := range keys {
		b.key(b.t, k)
	}
}

// await waits until an expression gives what a test accepts.
func (b browser) await(expression, wanted string, accepts func(got string) bool) {
	b.t.Helper()
	var got string
	defer func() {
		if !accepts(got) {
			b.t.Logf("%s is %q", expression, got)
		}
	}()
	tb.Eventually(b.t, expression+" is "+wanted, func() bool {
		got = b.run(expression)
		return accepts(got)
	})
	if failures := b.run("window.failures ?? ''"); failures != "" {
		b.t.Fatalf("the page threw %s", failures)
	}
}

func (b browser) wantValue(expression, value string) {
	b.t.Helper()
	b.await(expression, value, func(got string) bool { return got == value })
}

// want waits until an element's text is so.
func (b browser) want(id, text string) {
	b.t.Helper()
	b.wantValue(element(id)+".textContent", text)
}

// wantIn waits until an expression holds all of some parts.
func (b browser) wantIn(expression string, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		b.await(expression, "..."+part+"...", func(got string) bool { return strings.Contains(got, part) })
	}
}

func (b browser) wantPart(id string, parts ...string) {
	b.t.Helper()
	b.wantIn(element(id)+".textContent", parts...)
}

// drawnOn is an expression for the texts on a canvas, each between bars. That of the lanes has no id.
func drawnOn(id string) string { return fmt.Sprintf(`"|" + drawn.get(%q)?.join("|") + "|"`, id) }
