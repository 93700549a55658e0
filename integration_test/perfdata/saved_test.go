package perfdata_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

// These tests need only Go. testdata/perfdata/tiny.c says how their input was made.

// withTiny returns a bench that has the saved perf.data, and its program in "files".
func withTiny(t *testing.T) (b bench, data []byte) {
	t.Helper()
	b = newBench(t)
	data = b.read(tb.Fixture("perfdata/tiny.data"))
	b.write("perf.data", data)
	b.write("files/tiny", b.read(tb.Fixture("perfdata/tiny")))
	return b, data
}

// sampleOffsets returns where each sample of a file starts.
func sampleOffsets(data []byte) (offsets []int) {
	const sample = 9
	start := int(binary.LittleEndian.Uint64(data[40:]))
	end := start + int(binary.LittleEndian.Uint64(data[48:]))
	for at := start; at < end; at += int(binary.LittleEndian.Uint16(data[at+6:])) {
		if data[at] == sample {
			offsets = append(offsets, at)
		}
	}
	return offsets
}

func TestSavedRecordingGivesEveryFormat(t *testing.T) {
	b, data := withTiny(t)
	script := string(b.read(tb.Fixture("perfdata/tiny.txt")))
	want := fmt.Sprintf("tiny;_start;heavy;spin %d\ntiny;_start;light;spin %d\n", strings.Count(script, "heavy"), strings.Count(script, "light"))
	as := func(format string) string { return b.report("--debug-dir", "files", "-f", format, "perf.data").OK(t) }

	b.write("saved.json", []byte(as("json")))
	piped := b.command(tb.Gostack(t), "report", "--debug-dir", "files", "-f", "folded", "-")
	piped.Stdin = bytes.NewReader(data)
	for way, got := range map[string]string{
		"the file": as("folded"), "its JSON": b.report("-f", "folded", "saved.json").OK(t), "a pipe": tb.Finish(t, piped).OK(t),
	} {
		if got != want {
			t.Errorf("%s gives\n%sand perf script\n%s", way, got, want)
		}
	}
	tb.WantText(t, as("text"), `"tiny" on example`, "cpu mode, 200 Hz", "#1  heavy ()")
	// gostack took no ticks of its own, so there is no account of them.
	tb.WantText(t, b.report("saved.json").OK(t), "Sampling: by \"perf record\"\n")
	tb.WantText(t, as("html"), "<html", `"heavy"`)
	unzipped, err := gzip.NewReader(strings.NewReader(as("pprof")))
	tb.Check(t, err)
	pprof, err := io.ReadAll(unzipped)
	tb.Check(t, err)
	tb.WantText(t, string(pprof), "heavy", "nanoseconds", "/opt/tiny")

	early := b.report("--debug-dir", "files", "-f", "folded", "--to", "20ms", "perf.data").OK(t)
	if weight(t, early, "heavy") == 0 || weight(t, early, "light") != 0 {
		t.Errorf("the program begins with heavy, and the window has\n%s", early)
	}
}

func TestCutOffFileGivesItsWholeSamples(t *testing.T) {
	b, data := withTiny(t)
	offsets := sampleOffsets(data)
	killed := slices.Clone(data[:offsets[5]])
	clear(killed[48:56]) // perf writes the size of the records last.
	for warning, test := range map[string]struct {
		data    []byte
		samples int
	}{
		fmt.Sprintf("cut off at offset %d; using the 4 samples", offsets[4]): {data[:offsets[4]+20], 4},
		"cut off before perf had finished it; using the 5 samples":           {killed, 5},
		"cut off before perf had finished it":                                {data[:len(data)-4], len(offsets)},
	} {
		b.write("cut.data", test.data)
		result := b.report("-f", "folded", "cut.data")
		if got := weight(t, result.OK(t), ""); got != test.samples {
			t.Errorf("%s: there are %d samples, want %d", warning, got, test.samples)
		}
		tb.WantText(t, result.Stderr, warning)
		tb.WantText(t, b.report("cut.data").OK(t), "cut off before its end")
	}
}

func TestDamagedFileIsRefusedByOffset(t *testing.T) {
	b, data := withTiny(t)
	third := sampleOffsets(data)[2]
	clear(data[third : third+8])
	b.write("perf.data", data)
	b.write("out.folded", []byte("earlier"))
	fixtures.WantRefusal(t, b.report("-o", "out.folded", "perf.data"), 1, fmt.Sprintf("perf.data: it is damaged at offset %d", third))
	if kept := string(b.read("out.folded")); kept != "earlier" {
		t.Errorf("the output was replaced by %q", kept)
	}
}

func TestEventFlagNeedsARecording(t *testing.T) {
	b, _ := withTiny(t)
	b.report("-o", "saved.json", "perf.data").OK(t)
	fixtures.WantRefusal(t, b.report("--event", "cycles", "saved.json"), 2, "none of these files is one")
}
