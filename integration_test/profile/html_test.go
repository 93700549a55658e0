package profile_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestThePageInBrowsers(t *testing.T) {
	for name, start := range map[string]func(*testing.T) driver{"chromium": startChromium, "firefox": startFirefox} {
		t.Run(name, func(t *testing.T) {
			d := start(t)
			d.resize(t, 1200, 900)
			for _, test := range []struct {
				name string
				run  func(browser)
			}{
				{"the mouse zooms, inverts and chooses, and names stay text", pageWithTheMouse},
				{"a search is text or a pattern, never both", pageSearch},
				{"filters", pageFilters},
				{"the keyboard zooms and chooses a window", pageWithTheKeyboard},
				{"controls and graph agree after Back, Reset and Esc", pageControls},
				{"the scroll position follows the view", pageScrolling},
				{"a narrow page hides nothing", pageWhenNarrow},
				{"lanes", pageLanes},
				{"a dump shows its waits", pageOfADump},
				{"a recording shows why it was saved", pageOfAnIncident},
				{"a comparison has two colours", pageOfAComparison},
				{"many stacks, and none", pageOfManyStacks},
			} {
				t.Run(test.name, func(t *testing.T) { test.run(browser{t, d}) })
			}
		})
	}
}

const hostile = `</script><script>window.hacked=1</script><!--<img src=x>`

// twoThreads takes 2 s. One thread sleeps. The other parses for 1.5 s, and is then in a hostile name.
func twoThreads() *madeProfile {
	m := makeProfile("app", "worker", hostile)
	idle := m.sample(2, "sleeping", "start", "wait")
	m.tick(150, m.sample(1, "running", "main", "parse", "alloc"), idle)
	m.tick(50, m.sample(1, "running", "main", "</script>", hostile, "alloc"), idle)
	return m
}

func pageWithTheMouse(b browser) {
	b.open(twoThreads().page(b.t))
	b.want("status", "400 samples")

	// Frames are in order of name: </script> takes the first eighth, and parse the next three.
	b.clickFrame(0.06, 3)
	b.want("status", "</script>: 50 samples, 12.5% of all 400")
	b.point("flame", 0.9, flameRow(4))
	b.wantPart("tip", hostile+"\n50 samples")

	// While zoomed, each share says what it is of.
	b.clickFrame(0.5, 2)
	b.point("flame", 0.6, flameRow(3))
	b.want("tip", "parse\n150 samples, 37.5% of all 400, 75.0% of main, 1.5s\n100.0% running")
	b.fill("search", "pars")
	b.want("matched", "Matched: 37.5% of all 400, 75.0% of main")
	if red, green, blue := b.colorOfFrame(0.6, 3); red < green || blue < 200 {
		b.t.Fatalf("a search colours its frame %d %d %d, want magenta", red, green, blue)
	}

	b.click("invert")
	b.clickFrame(0.25, 1)
	b.want("status", "alloc: 200 samples, 50.0% of all 400")
	b.clickFrame(0.9, 2)
	b.wantPart("status", hostile+": 50 samples")
	b.click("invert")

	b.point("timeline", 0.02, 7, press, release) // the name of the busiest thread
	b.want("status", "200 samples, 50.0% of all 400")
	b.want("matched", "Matched: 75.0% of the 200 chosen")
	b.point("timeline", 0.85, 7, press)
	b.point("timeline", 0.95, 7, release)
	b.wantPart("window", "Window: 1.6")
	b.wantPart("matched", "Matched: 0.0%")

	b.wantValue("window.hacked", "undefined")
	if c, ok := b.driver.(*chromium); ok && len(c.requests) != 1 {
		b.t.Fatalf("the page loaded something: %q", c.requests)
	}
}

func pageSearch(b browser) {
	m := makeProfile("app", "worker")
	for _, name := range []string{
		"[goroutines]", "Cart::operator()", "Cart::operator*", "Cart::operator+", "Cart::operator[]",
		"Write", "read", "parse", "store", strings.Repeat("a_long_name_", 8),
	} {
		m.tick(10, m.sample(1, "running", name))
	}
	b.open(m.page(b.t))
	for _, test := range [][2]string{
		{"[goroutines]", "10.0% of all 100"},
		{"operator()", "10.0% of all 100"},
		{"operator*", "10.0% of all 100"},
		{"^(read|write)$", "20.0% of all 100, as a pattern"},
		{"Read", "0.0% of all 100"},
	} {
		b.fill("search", test[0])
		b.want("matched", "Matched: "+test[1])
		b.want("problem", "")
	}
	b.fill("search", "(read")
	b.wantPart("problem", "not a valid pattern")
	b.want("matched", "")
	b.fill("search", "(.*)*write")
	b.wantPart("problem", "takes too long")
	b.fill("search", "store")
	b.want("matched", "Matched: 10.0% of all 100")
	b.want("problem", "")
}

func pageFilters(b browser) {
	b.open(twoThreads().page(b.t))
	b.fill("focus", "alloc")
	b.want("status", "200 samples, 50.0% of all 400")
	b.fill("ignore", "^pars")
	b.want("status", "50 samples, 12.5% of all 400")
	b.click("reset")
	b.click("running")
	b.want("status", "200 samples, 50.0% of all 400")

	b.fill("from", "19:00:01.2")
	b.press(enter)
	b.fill("to", "1500ms")
	b.press(enter)
	b.want("window", "Window: 1.2s to 1.5s (19:00:01.200 to 19:00:01.500 GMT+9)")
	b.want("status", "30 samples, 7.5% of all 400")
	b.fill("from", "10:00:01Z")
	b.press(enter)
	b.wantPart("window", "Window: 1s to 1.5s")
	for text, problem := range map[string]string{"noon": "Give a time such as", "19:30": "No sample lies between"} {
		b.fill("from", text)
		b.press(enter)
		b.wantPart("problem", problem)
	}
}

func pageWithTheKeyboard(b browser) {
	b.open(twoThreads().page(b.t))
	b.run(element("to") + ".focus()")
	b.press(tab, right)
	b.wantPart("window", "Window: 0s to 0.2s")
	b.press(right, right, shiftRight)
	b.wantPart("window", "Window: 0.2s to 0.46s")
	b.want("status", "52 samples, 13.0% of all 400")
	b.press(escape, tab, down, down, right)
	b.wantPart("tip", "start\n200 samples")
	b.press(down, enter)
	b.want("status", "wait: 200 samples, 50.0% of all 400")
	b.press(backspace)
	b.want("status", "start: 200 samples, 50.0% of all 400")
}

func pageControls(b browser) {
	const controls = `["search", "thread", "from"].map(id => document.getElementById(id).value) + "," +
		["running", "invert"].map(id => document.getElementById(id).checked)`
	page := twoThreads().page(b.t)
	b.open(page)
	b.run(`(s => { s.selectedIndex = 1; s.dispatchEvent(new Event("change")) })(` + element("thread") + ")")
	b.fill("from", "1")
	b.press(enter)
	b.click("running")
	b.click("invert")
	b.clickFrame(0.5, 1)
	b.fill("search", "parse")
	b.wantValue("history.state?.search", "parse")
	b.open(makeProfile("another").page(b.t))
	b.back(b.t)
	b.awaitPage(page)
	b.wantValue(controls, `parse,LWP 10 "worker",1s,true,true`)
	b.want("status", "alloc: 100 samples, 100.0% of the 100 chosen")
	b.wantPart("matched", "Matched: 50.0%")

	b.click("search")
	b.press(escape)
	b.wantValue(controls, `,LWP 10 "worker",1s,true,true`)
	b.want("matched", "")
	b.wantPart("status", "alloc: 100 samples")

	b.click("reset")
	b.wantValue(controls, ",,,false,false")
	b.want("status", "400 samples")
}

func pageScrolling(b browser) {
	m := makeProfile("app", "worker")
	var deep []string
	for depth := range 200 {
		deep = append(deep, fmt.Sprint("level", depth))
	}
	m.tick(10, m.sample(1, "running", deep...))
	b.open(m.page(b.t))
	for _, control := range []string{"invert", "reset"} {
		b.run(element("scroller") + ".scrollTop = 1800")
		b.wantIn(drawnOn("flame"), "|level100|")
		b.click(control)
		b.wantValue(element("scroller")+".scrollTop", "0")
	}
	b.run(element("scroller") + ".scrollTop = 1800")
	b.wantIn(drawnOn("flame"), "|level100|")
	b.clickFrame(0.5, 20)
	b.wantPart("status", "level118: ")
	b.wantIn(drawnOn("flame"), "|level118|level119|")
}

func pageWhenNarrow(b browser) {
	const long = "storage::engine::Table<std::basic_string<char, std::char_traits<char>, std::allocator<char> >, std::vector<int> >::insert_row"
	m := makeProfile("app", "worker")
	m.tick(100, m.sample(1, "running", "main", long, "a::very::deeply::nested::name::space::that::goes::on::and::on::and::on::for::long::operator<<"))
	m.tick(100, m.sample(1, "running", "main", "other"))
	b.open(m.page(b.t))
	defer b.resize(b.t, 1200, 900)
	b.fill("from", "0.5")
	b.press(enter)
	b.fill("search", "other")
	for _, width := range []int{640, 500} {
		b.resize(b.t, width, 900)
		b.wantValue("innerWidth", fmt.Sprint(width))
		b.await(element("flame")+".width <= innerWidth", "true", func(got string) bool { return got == "true" })
		b.wantIn(drawnOn("flame"), "insert_row|", "operator<<|")
		b.clickFrame(0.9, 3)
		b.want("status", long+": 50 samples, 33.3% of the 150 chosen")
		for _, id := range []string{"window", "status", "matched", "legend"} {
			b.wantValue(fmt.Sprintf(`(e => [e.offsetWidth > 0, e.scrollWidth <= e.clientWidth, e.getBoundingClientRect().right <= innerWidth])(%s)`, element(id)), "true,true,true")
		}
		b.wantValue("document.documentElement.scrollWidth <= innerWidth", "true")
		b.clickFrame(0.5, 0)
	}
}

func pageLanes(b browser) {
	m := makeProfile("app", "pool", "pool")
	// After an exec, a thread has the same id and the same name.
	m.add(stack.Record{Process: &stack.Program{ID: 2, PID: 10, Name: "app"}})
	m.add(stack.Record{Thread: &stack.Track{ID: 3, Process: 2, TID: 10, Name: "pool"}})
	m.add(stack.Record{Thread: &stack.Track{ID: 4, Process: 1, Name: "goroutines", Goroutines: true}})
	samples := []stack.Sample{m.sample(1, "running", "main"), m.sample(2, "running", "main"), m.sample(3, "running", "main")}
	for i, entry := range []string{"main.serve", "main.flush"} {
		goroutines := m.sample(4, "chan receive", "runtime.goexit", entry, "runtime.gopark")
		goroutines.Goroutines, goroutines.Weight = int64(i+1), 1
		samples = append(samples, goroutines)
	}
	m.tick(50, samples...)
	m.ticks += 100
	m.add(stack.Record{Tick: &stack.Tick{AtUS: int64(m.ticks) * 10000, Weight: 1, Missed: 100, Samples: samples}})
	m.ticks++
	m.tick(49, samples...)
	b.open(m.page(b.t))
	b.click("reset")
	b.wantValue(drawnOn(""), "|10|pool|11|pool|10#2|pool|10|main.serve|10|main.flush|")
	b.wantIn(drawnOn("axis"), "|missed ticks|")
	b.point("timeline", 0.55, 7)
	b.wantPart("tip", "no sample\n2 ticks missed")
	b.point("timeline", 0.02, 4*14+7, press, release)
	b.want("status", "200 samples, 33.3% of all 600")
}

func pageOfADump(b browser) {
	page := filepath.Join(tb.TempDir(b.t), "dump.html")
	tb.Run(b.t, "report", tb.Fixture("saved/dump-v1.json"), "-o", page).OK(b.t)
	b.open(page)
	b.want("status", "3 samples")
	b.wantPart("summary", "Deadlock")
	b.fill("search", "held by LWP 4244")
	b.want("matched", "Matched: 33.3% of all 3")
	b.wantIn(drawnOn("flame"), "|[sleeping in futex: mutex bank::savings, held by LWP 4244]|")
}

func pageOfAnIncident(b browser) {
	header := madeHeader()
	header.Incident = &stack.Incident{
		Cause: stack.CauseStall, Reason: "the loop stalled", AtUS: 1_300_000, Dump: tb.Parse(b.t, savedText(b.t, "dump-v1.json")),
		Stall: &stack.Stall{StartUS: 1_000_000, LengthUS: 500_000, Ended: true},
	}
	m := makeProfileWith(header, "app", "loop")
	idle := m.sample(1, "sleeping", "main", "poll")
	m.tick(100, idle)
	m.tick(50, m.sample(1, "running", "main", "culprit"))
	m.tick(50, idle)
	b.open(m.page(b.t))
	b.want("reason", "Saved for: the loop stalled")
	b.wantPart("summary", "Deadlock")
	b.wantPart("dump", "in bank::transfer")
	b.click("stall")
	b.wantValue(drawnOn("flame"), "|all|app|main|culprit|")
}

func pageOfAComparison(b browser) {
	made := func(weights ...int) string {
		m := makeProfile("app", "worker")
		var round []stack.Sample
		for i, name := range []string{"grows", "shrinks", "stays"} {
			round = append(round, slices.Repeat([]stack.Sample{m.sample(1, "running", "main", name)}, weights[i])...)
		}
		for i := range 2000 {
			m.tick(1, round[i%len(round)])
		}
		return m.save(b.t)
	}
	now := made(5, 1, 4)
	tb.Run(b.t, "report", "--base", made(1, 5, 4), now, "-o", now+".html").OK(b.t)
	b.open(now + ".html")
	b.wantPart("summary", "Grew, running:", "+0.400     0.100     0.500  grows")
	for across, want := range map[float64]string{0.15: "red", 0.45: "blue", 0.8: "grey"} {
		got := "grey"
		switch red, _, blue := b.colorOfFrame(across, 2); {
		case red > blue+50:
			got = "red"
		case blue > red+50:
			got = "blue"
		}
		if got != want {
			b.t.Errorf("the frame at %g is %s, want %s", across, got, want)
		}
	}
	b.point("flame", 0.45, flameRow(2))
	b.want("tip", "shrinks\n0.500 → 0.100 threads on average\nshrank")
	b.point("flame", 0.45, flameRow(1))
	b.wantPart("tip", "no change beyond chance")
}

func pageOfManyStacks(b browser) {
	m := makeProfile("app", "worker")
	for i := range 50000 {
		functions := []string{"main"}
		for depth, rest := 0, i; depth < 20; depth, rest = depth+1, rest/4 {
			functions = append(functions, fmt.Sprintf("f%d_%d", depth, (rest+i/1000*depth)%4))
		}
		m.tick(1, m.sample(1, "running", functions...))
	}
	b.open(m.page(b.t))
	b.want("status", "50,000 samples")
	b.fill("search", "^f0_1$")
	b.wantPart("matched", "Matched: 25.0%")
	b.clickFrame(0.1, 3)
	b.wantPart("status", "f0_0: 12,500 samples")
	b.click("invert")
	b.want("status", "50,000 samples")

	b.open(makeProfile("app").page(b.t))
	b.want("status", "No samples")
}
