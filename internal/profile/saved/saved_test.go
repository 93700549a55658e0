package saved_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"gostack/internal/profile"
	"gostack/internal/profile/compare"
	"gostack/internal/profile/saved"
	"gostack/output"
	"gostack/stack"
)

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("../../../integration_test/testdata/saved/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func zip(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

// read returns the number of ticks and the warnings.
func read(text string) (ticks int, warnings string, err error) {
	err = saved.Read("f", strings.NewReader(text), saved.Handler{
		Dump: func(*stack.Snapshot) {},
		Record: func(r *stack.Record) {
			if r.Tick != nil {
				ticks++
			}
		},
		Warn: func(message string) { warnings += message },
	})
	return ticks, warnings, err
}

// refusals has bad inputs, each with the start of its error.
func refusals(t testing.TB) [][2]string {
	dump, good := sample(t, "dump-v1.json"), sample(t, "profile-v1.jsonl")
	edit := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	damaged := []byte(zip(good))
	damaged[len(damaged)-6] ^= 1
	return [][2]string{
		{"", "f:1: it is empty"},
		{"\n\nThread 1 (LWP 1):", "f:3: not a dump or a profile"},
		{"[" + dump + "]", "f:1: not a dump or a profile"},
		{`{"name":"package.json"}`, "f:1: not a dump or a profile"},
		{`{"version":1}`, "f:1: not a dump or a profile"},
		{dump + `{"version":2,"profile":[]}`, "f:2: it is of format version 2"},
		{dump[:100], "f:1: it ends in the middle of a dump"},
		{"{\n\"version\": 1,\n\"processes\": 5}", `f:3: "processes" cannot be a JSON number`},
		{"{\n\"version\": 1,\n,}", "f:3: not JSON"},
		{`{"version":1,"processes":[{"threads":[null]}]}`, "f:1: a process, thread, goroutine or task is null"},
		{`{"a":` + strings.Repeat("[", 100), "f:1: an object is nested too deeply"},
		{good[strings.IndexByte(good, '\n')+1:], "f:1: not a dump or a profile"},
		{good + `{"note":"late"}`, "f:20: not a dump or a profile"},
		{edit(`"rate_hz":100`, `"rate_hz":0`), "f:1: rate_hz is 0"},
		{strings.Replace(dump, "00Z", "00+24:00", 1), "f:1: the time is not"},
		{edit(`"wall"`, `"heap"`), `f:1: "heap" is not a mode`},
		{edit(`"name":"pool-1"}}`, `"name":"poo`), "f:4: not JSON"},
		{edit(`"name":"pool-1"}}`, `"name":"pool-1"`), "f:5: not JSON"},
		{edit(`{"id":2,"process"`, `{"id":3,"process"`), "f:4: thread 3 comes where thread 2 should"},
		{edit(`"start":"0x400000"`, `"start":"400000"`), `f:6: "400000" is not a hex address`},
		{edit(`[1,2]`, `[1,9]`), "f:9: it refers to location 9"},
		{edit(`"stack":2,`, `"stack":-2,`), "f:13: it refers to stack -2"},
		{edit(`"weight":2`, `"weight":-2`), "f:14: weight is -2"},
		{edit(`"at_us":27000`, `"at_us":7`), "f:14: at_us is 7"},
		{edit(`[[2,2]]`, `[[2,3]]`), `f:14: "same" has threads 2 to 3`},
		{edit(`{"note"`, `{"remark"`), "f:17: not a record"},
		{string(damaged), "f:20: gzip: invalid checksum"},
	}
}

func TestBadInputIsRefusedByLine(t *testing.T) {
	for _, c := range refusals(t) {
		if _, _, err := read(c[0]); err == nil || !strings.HasPrefix(err.Error(), c[1]) {
			t.Errorf("got %v, want %s", err, c[1])
		}
	}
}

func TestAProfileCutAtAnyByteGivesItsWholeTicks(t *testing.T) {
	if testing.Short() {
		t.Skip("a long test on one goroutine")
	}
	good := sample(t, "profile-v1.jsonl")
	for n := strings.IndexByte(good, '\n'); n < len(good)-1; n++ {
		want := strings.Count(good[:strings.LastIndexByte(good[:n+1], '\n')], `{"tick"`)
		if ticks, warnings, err := read(good[:n]); err != nil || ticks != want || !strings.Contains(warnings, "cut off") {
			t.Fatalf("cut at %d: %d ticks of %d, warnings %q, error %v", n, ticks, want, warnings, err)
		}
	}
	zipped := zip(good)
	if ticks, warnings, err := read(zipped[:len(zipped)-40]); err != nil || ticks == 0 || warnings == "" {
		t.Fatalf("cut gzip: %d ticks, warnings %q, error %v", ticks, warnings, err)
	}
}

func TestBombsAreRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("a long test on one goroutine")
	}
	for want, text := range map[string]string{
		"expands more than": zip(`{"version":1,"host":"` + strings.Repeat("a", 40<<20)),
		"holds more than":   `{"version":1,"processes":[` + strings.Repeat("{},", 5<<20),
	} {
		if _, _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzRead checks that whatever is accepted can be windowed, added up, compared and
// written in every format, and that its JSON is accepted again.
func FuzzRead(f *testing.F) {
	dump, good := sample(f, "dump-v1.json"), sample(f, "profile-v1.jsonl")
	for _, seed := range []string{dump, good, good + dump + good, zip(good), good[:len(good)/2], "\xff\xfe{\x00}\x00", "app;main;a_[k] 3\n[x events];b 1.0\n", "a;b 7\n 2\n"} {
		f.Add([]byte(seed), uint16(0))
		f.Add([]byte(seed), uint16(20))
	}
	for _, c := range refusals(f) {
		f.Add([]byte(c[0]), uint16(0))
	}
	knownSum := profile.NewSum(true)
	if err := saved.Read("f", strings.NewReader(good), saved.Handler{Record: knownSum.Add}); err != nil {
		f.Fatal(err)
	}
	known := knownSum.Profile()
	f.Fuzz(func(t *testing.T, data []byte, fromMS uint16) {
		var again bytes.Buffer
		var unwritable error
		sum := profile.NewSum(true)
		window := profile.NewWindow(time.Duration(fromMS)*time.Millisecond, 0, func(r *stack.Record) {
			if err := output.Record(&again, r); err != nil {
				unwritable = err
			}
			sum.Add(r)
		})
		err := saved.Read("f", bytes.NewReader(data), saved.Handler{Record: window.Add, Warn: func(string) {}, Dump: func(d *stack.Snapshot) {
			_, _ = output.Text(io.Discard, d, output.TextOptions{Group: true}), output.JSON(&again, d)
			sum.AddDump(d)
		}})
		if err != nil {
			return
		}
		p := sum.Profile()
		for _, err := range []error{unwritable, output.Folded(io.Discard, p), output.Pprof(io.Discard, p), output.HTML(io.Discard, p), output.ProfileText(io.Discard, p, output.TextOptions{})} {
			if err != nil {
				t.Fatal(err)
			}
		}
		writeComparisons(t, p, known)
		if p.Sources[0].Mode == stack.Folded {
			return // It has no JSON.
		}
		if _, _, err := read(again.String()); err != nil {
			t.Fatalf("our own JSON is refused: %v\n%s", err, &again)
		}
	})
}

// writeComparisons compares a profile with itself and with another, where their units allow it.
func writeComparisons(t *testing.T, p, other *stack.Profile) {
	for _, pair := range [][2]*stack.Profile{{p, p}, {p, other}, {other, p}} {
		c, err := compare.Compare(compare.Side{Profile: pair[0]}, compare.Side{Profile: pair[1]})
		if err != nil {
			continue
		}
		if pair[0] == pair[1] && len(c.Changes) > 0 {
			t.Fatalf("it differs from itself: %+v", c.Changes[0])
		}
		err = errors.Join(output.ComparisonText(io.Discard, c, output.TextOptions{}), output.ComparisonFolded(io.Discard, c),
			output.ComparisonPprof(io.Discard, c), output.ComparisonHTML(io.Discard, c))
		if err != nil {
			t.Fatal(err)
		}
	}
}
