package waitgraph_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gostack/internal/waitgraph"
)

// parse builds a graph from waits such as "1 any 2 3?", "1 all 2 3", "9 via 1 2"
// and "1 lost 7". A number is a thread, whose hundreds are its process, and a
// question mark makes it probable.
func parse(waits string) *waitgraph.Graph {
	actor := func(word string) waitgraph.Actor {
		tid, _ := strconv.Atoi(strings.TrimSuffix(word, "?"))
		return waitgraph.Actor{PID: 1 + tid/100, TID: tid}
	}
	g := &waitgraph.Graph{}
	for wait := range strings.SplitSeq(waits, ";") {
		words := strings.Fields(wait)
		var holders []waitgraph.Holder
		for _, word := range words[2:] {
			holders = append(holders, waitgraph.Holder{Actor: actor(word), Probable: strings.HasSuffix(word, "?")})
		}
		switch words[1] {
		case "any":
			g.Wait(actor(words[0]), waitgraph.Any, holders)
		case "all":
			g.Wait(actor(words[0]), waitgraph.All, holders)
		case "via":
			g.Proxy(actor(words[0]), holders)
		case "lost":
			g.Abandon(actor(words[0]), waitgraph.Lock{Address: uint64(holders[0].TID)})
		}
	}
	return g
}

func summarize(deadlocks []waitgraph.Deadlock) string {
	var verdicts []string
	for _, d := range deadlocks {
		verdict := "cycle"
		if d.Abandoned {
			verdict = "abandoned"
		}
		if d.Likely {
			verdict = "likely " + verdict
		}
		for _, step := range d.Steps {
			verdict += fmt.Sprint(" ", step.TID)
		}
		verdicts = append(verdicts, verdict)
	}
	return strings.Join(verdicts, "; ")
}

func TestDeadlocks(t *testing.T) {
	for _, c := range []struct{ name, waits, want string }{
		{"a chain", "1 any 2; 2 any 3", ""},
		{"no known holder", "1 any; 2 any 1; 3 all; 4 via", ""},
		{"two locks", "2 any 1; 1 any 2", "cycle 1 2"},
		{"one lock twice", "1 any 1", "cycle 1"},
		{"a bystander", "1 any 3; 3 any 4; 4 any 2; 2 any 3", "cycle 2 3 4"},
		{"two cycles", "3 any 4; 4 any 3; 1 any 2; 2 any 1", "cycle 1 2; cycle 3 4"},
		{"a free writer", "1 any 2 3; 2 any 1", ""},
		{"a free reader among stuck ones", "1 all 2 3; 2 any 1", "cycle 1 2"},
		{"readers that will all leave", "1 all 2 3; 2 any 4", ""},
		{"a reader that wants to write", "1 all 1 2", "cycle 1"},
		{"the shortest of a knot", "1 any 2; 2 any 3 1; 3 any 1", "cycle 1 2"},
		{"a probable holder", "1 any 2?; 2 any 1", "likely cycle 1 2"},
		{"a probable holder beside the cycle", "1 any 2 3?; 2 any 1; 3 any 2", "likely cycle 1 2"},
		{"a probable reader that is not needed", "1 all 2 3?; 2 any 1; 3 any 1", "cycle 1 2"},
		{"proved before likely", "1 any 1?; 2 any 2", "cycle 2; likely cycle 1"},
		{"a process with a free thread", "1 any 9; 9 via 2 3; 2 any 1", ""},
		{"a process whose threads are stuck", "1 any 9; 9 via 2 3; 2 any 1; 3 any 2", "cycle 1 2"},
		{"a pipe to oneself", "1 any 9; 9 via 1", "cycle 1"},
		{"a pipe that two threads read", "1 any 9; 2 any 9; 9 via 1 2", "cycle 1 2"},
		{"a pipe to oneself and a deadlock", "1 any 9; 9 via 1 2; 2 any 2", "cycle 2"},
		{"a child that fills a pipe which it shares with its parent", "1 any 109; 101 any 102; 102 any 9 109; 9 via 1; 109 via 101 102", "cycle 1 102"},
		{"the same once ids have wrapped", "101 any 9; 1 any 2; 2 any 9 109; 109 via 101; 9 via 1 2", "cycle 101 2"},
		{"proxies alone", "8 via 9; 9 via 8", ""},
		{"abandoned locks", "3 lost 7; 1 lost 7; 2 lost 8; 4 any 1", "abandoned 1 3; abandoned 2"},
	} {
		if got := summarize(parse(c.waits).Deadlocks()); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestBasisHasAllThatCouldEndTheCycle(t *testing.T) {
	var tids []int
	for _, actor := range parse("1 any 9; 9 via 2 3; 2 any 1; 3 any 4; 4 lost 7; 5 any 1").Deadlocks()[0].Basis {
		tids = append(tids, actor.TID)
	}
	slices.Sort(tids)
	if !slices.Equal(tids, []int{1, 2, 3, 4, 9}) {
		t.Fatalf("got %v", tids)
	}
}

func TestLongCycle(t *testing.T) {
	const tasks = 20000
	var g waitgraph.Graph
	for id := range uint64(tasks) {
		g.Wait(waitgraph.Actor{Goroutine: id + 1}, waitgraph.Any, []waitgraph.Holder{{Actor: waitgraph.Actor{Goroutine: (id+1)%tasks + 1}}})
	}
	if found := g.Deadlocks(); len(found) != 1 || len(found[0].Steps) != tasks {
		t.Fatalf("got %d verdicts", len(found))
	}
}

// FuzzVerdicts plays a graph out naively, and compares who is left waiting.
func FuzzVerdicts(f *testing.F) {
	f.Add([]byte{0x02, 0x01})
	f.Add([]byte{0x86, 0x01, 0x00, 0x18, 0x09})
	f.Fuzz(func(t *testing.T, rows []byte) {
		// Row i has a bit for each holder of actor i, and its top bit asks for all of them.
		const actors, needsAll = 7, 0x80
		rows = rows[:min(len(rows), actors)]
		var g waitgraph.Graph
		var stuck byte
		for i, row := range rows {
			var holders []waitgraph.Holder
			for j := range actors {
				if row>>j&1 != 0 {
					holders = append(holders, waitgraph.Holder{Actor: waitgraph.Actor{TID: j}})
					stuck |= 1 << i
				}
			}
			g.Wait(waitgraph.Actor{TID: i}, waitgraph.Need(row/needsAll), holders)
		}
		for range actors {
			for i, row := range rows {
				holders := row &^ needsAll
				if holders&stuck == 0 || row < needsAll && holders&^stuck != 0 {
					stuck &^= 1 << i
				}
			}
		}
		found := g.Deadlocks()
		if (len(found) > 0) != (stuck != 0) {
			t.Fatalf("got %q, and %07b are stuck", summarize(found), stuck)
		}
		for _, d := range found {
			for i, step := range d.Steps {
				next := d.Steps[(i+1)%len(d.Steps)]
				if stuck>>step.TID&1 == 0 || rows[step.TID]>>next.TID&1 == 0 {
					t.Fatalf("got %q, and %07b are stuck", summarize(found), stuck)
				}
			}
		}
	})
}
