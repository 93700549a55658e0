package frames_test

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// wantMarksAfter checks that the frames outward of a function are marked as guessed, and no others.
func wantMarksAfter(t *testing.T, frames []stack.Frame, function string) {
	t.Helper()
	last := slices.Index(tb.Functions(frames), function)
	for i, f := range frames {
		if f.Guessed != (i > last) {
			t.Fatalf("want marks outward of %s, but %s has guessed=%v", function, f.Function, f.Guessed)
		}
	}
}

func TestStaleReturnAddressesAreNotFrames(t *testing.T) {
	for _, build := range [][]string{{"gcc", "-O2"}, {"gcc", "-O0"}, {"clang", "-O2"}} {
		t.Run(strings.Join(build, " "), func(t *testing.T) {
			t.Parallel()
			program := tb.Compile(t, build[0], "stale.c", build[1])
			dump := func(mode string) *stack.Thread {
				threads := tb.Dump(t, "--no-lines", "--stop", "none", tb.StartAsleep(t, program, mode).ID()).Threads
				return threads[len(threads)-1]
			}
			for mode, chain := range map[string][]string{
				"plain":  {"wait_events", "serve", "main"},
				"branch": {"wait_in_branch", "serve_in_branch", "main"},
			} {
				thread := dump(mode)
				tb.WantWhole(t, thread, chain...)
				wantMarksAfter(t, thread.Frames, chain[0])
			}
			for _, mode := range []string{"twins", "pointer"} {
				thread := dump(mode)
				if names := tb.Functions(thread.Frames); names[len(names)-1] != "wait_events" || thread.End != stack.MissingRegister {
					t.Errorf("%s: no caller can be proved, but got %q, ending %s", mode, names, thread.End)
				}
			}
			// libc's two frames have names only with its debug file.
			worker := dump("thread")
			if names := tb.Functions(worker.Frames); slices.Index(names, "work") != len(names)-3 || worker.End != stack.Complete {
				t.Errorf("want work to be called by libc's thread start, got %q, ending %s", names, worker.End)
			}
		})
	}
}

func TestGuessesAreMarkedInEveryFormat(t *testing.T) {
	t.Parallel()
	target := tb.StartAsleep(t, tb.Compile(t, "gcc", "stale.c", "-O2"), "plain")
	dump := []string{"--stop", "none", "--no-lines", target.ID()}
	profile := []string{"profile", "--mode", "wall", "--duration", "0.1", "--no-lines", target.ID()}
	commands := map[string][]string{"a dump": dump, "a profile": profile}
	for name, args := range map[string][]string{"dump": dump, "profile": profile} {
		saved := tb.Run(t, withFormat(args, "json")...).OK(t)
		commands["a saved "+name] = []string{"report", save(t, saved)}
		// The first release said only which frame was the guess.
		commands["a "+name+" saved without the field"] = []string{"report", save(t, strings.ReplaceAll(saved, `,"guessed":true`, ""))}
	}
	for name, args := range commands {
		t.Run(name, func(t *testing.T) {
			output := func(format string) string { return tb.Run(t, withFormat(args, format)...).OK(t) }
			tb.WantText(t, output("text"), "wait_events ()", "serve (guessed)", "main (guessed)", "_start (guessed)")
			tb.WantText(t, output("folded"), ";_start [guessed];", ";main [guessed];serve [guessed];wait_events;")
			tb.WantText(t, output("html"), `"main [guessed]"`, `"serve [guessed]"`, `"wait_events"`)
			tb.WantText(t, gunzip(t, output("pprof")), "main [guessed]", "serve [guessed]")
			json := output("json")
			if !markedMain.MatchString(json) {
				t.Errorf("main is not marked in %s", json)
			}
			tb.WantText(t, tb.Run(t, "report", "-f", "folded", save(t, json)).OK(t), ";main [guessed];serve [guessed];wait_events;")
		})
	}
}

var markedMain = regexp.MustCompile(`"function":"main",[^}]*"guessed":true`)

// withFormat puts the flag before a command's last argument.
func withFormat(args []string, format string) []string {
	return slices.Insert(slices.Clone(args), len(args)-1, "-f", format)
}

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved.json")
	tb.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func gunzip(t *testing.T, packed string) string {
	t.Helper()
	reader, err := gzip.NewReader(strings.NewReader(packed))
	tb.Check(t, err)
	data, err := io.ReadAll(reader)
	tb.Check(t, err)
	return string(data)
}
