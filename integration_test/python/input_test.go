package python_test

import (
	"path/filepath"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// embedder builds a program that is linked to a version's libpython.
func embedder(t *testing.T, version string) string {
	t.Helper()
	prefix := filepath.Dir(filepath.Dir(tb.Python(t, version)))
	return tb.Compile(t, "gcc", "python/embed.c", "-g", "-I"+prefix+"/include/python"+version, "-L"+prefix+"/lib", "-Wl,-rpath,"+prefix+"/lib", "-lpython"+version)
}

var embedded = []string{"3.8", "3.13"}

func TestEmbeddedSubinterpretersReadInOrderWithTheHostsFrames(t *testing.T) {
	for _, version := range embedded {
		t.Run(version, func(t *testing.T) {
			p := tb.Dump(t, "--no-lines", tb.StartAsleep(t, embedder(t, version), "nested").ID())
			var got []string
			for _, f := range p.Threads[1].Frames {
				if f.Language != "" || filepath.Base(f.Module) == "embed" {
					got = append(got, f.Function)
				}
			}
			if want := "inner <module> nested visitor <module> visit"; strings.Join(got, " ") != want || len(p.Notes) > 0 {
				t.Fatalf("got %q, want %q; the notes are %q", got, want, p.Notes)
			}
		})
	}
}

func wantNativeWithNote(t *testing.T, target *tb.Program, note string) {
	t.Helper()
	p := tb.Dump(t, "--no-lines", target.ID())
	main := p.Threads[0]
	if len(p.Notes) != 1 || !strings.Contains(p.Notes[0], note) || main.End != stack.Complete || !tb.HasChain(main.Frames, "main") || len(pythonCalls(main.Frames)) > 0 {
		t.Fatalf("want native frames and the note %q; got %q and %q", note, tb.Functions(main.Frames), p.Notes)
	}
}

func TestAnInterpreterThatStartsOrExitsGetsOneNote(t *testing.T) {
	for _, version := range embedded {
		t.Run(version, func(t *testing.T) {
			wantNativeWithNote(t, tb.StartAsleep(t, embedder(t, version), "starting"), "has not started yet, or has ended")
			wantNativeWithNote(t, tb.StartAsleep(t, embedder(t, version), "exiting"), "has not started yet, or has ended")
		})
	}
}

func TestAPythonThatCannotBeReadGetsOneNote(t *testing.T) {
	for define, note := range map[string]string{
		"-DPYPY":               "it is PyPy",
		"-DOLD":                "it is not CPython 3.8 to 3.15",
		"-DVERSION=0x031000f0": "it is Python 3.16, and this gostack knows 3.8 to 3.15",
		"-DVERSION=0x030f00a1": "alpha or beta of Python 3.15",
		"-DVERSION=0x030e00f0": "it is Python 3.14, but its table of offsets cannot be read",
		"-DVERSION=0x030b00f0": "it is Python 3.11, but its code objects are not laid out",
	} {
		wantNativeWithNote(t, tb.StartAsleep(t, tb.Compile(t, "gcc", "python/impostor.c", "-rdynamic", define)), note)
	}
	wantNativeWithNote(t, tb.StartAsleep(t, tb.Compile(t, "gcc", "python/impostor.c", "-static", "-DOLD")), "it is not CPython")
}

func TestADamagedListOfFramesIsCutAndMarked(t *testing.T) {
	for _, version := range []string{tb.SystemPython, "3.15"} {
		for damage, note := range map[string]string{"cyclic": "runs in a circle", "wild": "is broken", "data": "is broken"} {
			target := tb.StartAsleep(t, tb.Python(t, version), tb.Fixture("python/damaged.py"), damage)
			thread := tb.Dump(t, "--no-lines", target.ID()).Threads[0]
			if got := functionsOf(pythonCalls(thread.Frames)); got != "inner middle " || !strings.Contains(thread.Note, note) || thread.End != stack.Complete {
				t.Errorf("%s, %s: %q, with the note %q", version, damage, got, thread.Note)
			}
		}
	}
}

func TestAnAbsurdRecursionIsCutAtTheStatedLimit(t *testing.T) {
	target := tb.StartAsleep(t, tb.Python(t, tb.SystemPython), tb.Fixture("python/damaged.py"), "absurd")
	thread := tb.Dump(t, "--no-lines", "--depth", "0", target.ID()).Threads[0]
	if calls := pythonCalls(thread.Frames); len(calls) != 65536 || !strings.Contains(thread.Note, "65536") {
		t.Fatalf("%d frames, and the note %q", len(calls), thread.Note)
	}
}
