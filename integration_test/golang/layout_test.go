package golang_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

// An image is a real program whose layout a test changes, as a future Go might.
type image struct {
	*elf.File
	data []byte
}

func parkedImage(t *testing.T) (path string, program image) {
	t.Helper()
	path = tb.GoBuild{Env: []string{"GOARCH=amd64"}, Args: []string{fixtures.Stripped}}.Build(t, "parked")
	data, err := os.ReadFile(path)
	tb.Check(t, err)
	file, err := elf.NewFile(bytes.NewReader(data))
	tb.Check(t, err)
	return path, image{file, data}
}

func (p image) section(name string) []byte {
	s := p.Section(name)
	return p.data[s.Offset : s.Offset+s.Size]
}

func (p image) replace(t *testing.T, old, replacement string) {
	t.Helper()
	if !bytes.Contains(p.data, []byte(old)) {
		t.Fatalf("the program has no %q", old)
	}
	copy(p.data, bytes.ReplaceAll(p.data, []byte(old), []byte(replacement)))
}

// insertString puts a new second entry into an array of strings, which it
// finds by the lengths of the first ones.
func (p image) insertString(t *testing.T, lengths ...uint64) {
	t.Helper()
	for data := p.section(".data"); len(data) >= 16*len(lengths); data = data[8:] {
		var got []uint64
		for i := range lengths {
			got = append(got, binary.LittleEndian.Uint64(data[16*i+8:]))
		}
		if slices.Equal(got, lengths) {
			copy(data[32:], data[16:16*10])
			return
		}
	}
	t.Fatalf("the program has no strings of the lengths %v", lengths)
}

// write saves the program. A tool writes the copy that will run, because a file
// that this process has open could be inherited by a child, and so be busy.
func (p image) write(t *testing.T, path string) string {
	t.Helper()
	draft := filepath.Join(t.TempDir(), "draft")
	tb.Check(t, os.WriteFile(draft, p.data, 0o600))
	tb.Output(t, "install", "-D", draft, path)
	return path
}

// dump returns a process, and all that gostack said about it beside its stacks.
func dump(t *testing.T, args ...string) (p *stack.Process, said string) {
	t.Helper()
	result := tb.Run(t, append([]string{"-f", "json"}, args...)...)
	p = tb.Parse(t, result.OK(t)).Processes[0]
	return p, result.Stderr + strings.Join(p.Notes, "\n")
}

// worker returns the group of the fixture's workers, or nil.
func worker(p *stack.Process) *stack.Goroutine {
	for _, g := range p.Goroutines {
		if tb.HasChain(g.Frames, "main.worker") {
			return g
		}
	}
	return nil
}

// dumpWithModuledata changes the words of runtime.moduledata. The runtime could
// not start with them, so only the file that gostack reads is changed.
func dumpWithModuledata(t *testing.T, change func(words []byte)) (p *stack.Process, said string) {
	t.Helper()
	path, program := parkedImage(t)
	change(program.section(".go.module"))
	sysroot := tb.TempDir(t)
	program.write(t, filepath.Join(sysroot, path))
	return dump(t, "--sysroot", sysroot, tb.StartAsleep(t, path, "3").ID())
}

func insertWords(position, count int) func([]byte) {
	return func(words []byte) {
		copy(words[8*(position+count):], words[8*position:])
		clear(words[8*position : 8*(position+count)])
	}
}

func TestNewFieldsInModuledataChangeNothing(t *testing.T) {
	t.Parallel()
	p, said := dumpWithModuledata(t, insertWords(34, 5))
	g := worker(p)
	if g == nil || said != "" {
		t.Fatalf("got %+v, and was told %q", g, said)
	}
	i := slices.IndexFunc(g.Frames, func(f stack.Frame) bool { return f.Function == "main.receive" })
	if i < 0 || g.Frames[i].Line != tb.Line(t, "parked/main.go", "// in receive") {
		t.Fatalf("got %+v", g.Frames)
	}
}

func TestLostInlineTreesGiveANoteAndNoLines(t *testing.T) {
	t.Parallel()
	p, said := dumpWithModuledata(t, func(words []byte) { clear(words[8*39:]) })
	tb.WantText(t, said, "no lines and no inlined calls", "a newer gostack")
	if len(p.Goroutines) == 0 {
		t.Fatal("there are no goroutines")
	}
	for _, g := range p.Goroutines {
		if g.End != stack.Complete || slices.ContainsFunc(g.Frames, func(f stack.Frame) bool { return f.Line != 0 }) {
			t.Errorf("got %+v", g)
		}
	}
}

func TestUnknownModuledataGivesANoteAndNoGoroutines(t *testing.T) {
	for position, want := range map[int]string{19: "does not match the code", 25: "does not list its variables"} {
		t.Run(fmt.Sprint("word ", position), func(t *testing.T) {
			t.Parallel()
			p, said := dumpWithModuledata(t, insertWords(position, 1))
			tb.WantText(t, said, "its goroutines cannot be shown", want)
			if len(p.Goroutines) > 0 {
				t.Errorf("got %d goroutines", len(p.Goroutines))
			}
		})
	}
}

func TestChangedRuntimeGivesANote(t *testing.T) {
	none := func(p *stack.Process) bool { return len(p.Goroutines) == 0 }
	changes := map[string]struct {
		change func(*testing.T, image)
		note   string
		holds  func(*stack.Process) bool
	}{
		"a new status": {
			func(t *testing.T, p image) { p.insertString(t, 4, 8, 7, 7, 7) },
			"states are not numbered as", none,
		},
		"a new first wait reason": {
			func(t *testing.T, p image) { p.insertString(t, 0, 17, 7) },
			"no wait reasons", func(p *stack.Process) bool { return worker(p) != nil && worker(p).State == "waiting" },
		},
		"a field of another size": {
			func(t *testing.T, p image) {
				p.replace(t, "\x0awaitreason", "\x0aoldereason")
				p.replace(t, "\x0aselectDone", "\x0awaitreason")
			},
			"runtime.g.waitreason has 4 bytes", none,
		},
		"a new form of labels": {
			func(t *testing.T, p image) { p.replace(t, "*pprof.labelMap", "*pprof.labelSet") },
			"labels are not shown",
			func(p *stack.Process) bool {
				return worker(p) != nil && !slices.ContainsFunc(p.Goroutines, func(g *stack.Goroutine) bool { return g.Labels != nil })
			},
		},
	}
	for name, test := range changes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, program := parkedImage(t)
			test.change(t, program)
			path := program.write(t, filepath.Join(tb.TempDir(t), "parked"))
			p, said := dump(t, tb.StartAsleep(t, path, "3").ID())
			tb.WantText(t, said, test.note)
			if !test.holds(p) {
				t.Errorf("got %d goroutines, and the workers %+v", len(p.Goroutines), worker(p))
			}
		})
	}
}
