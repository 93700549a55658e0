package cores_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// A look returns the command line that dumps a program, live or through a core.
type look func(t *testing.T, p *tb.Program) []string

var looks = map[string]look{
	"live":   func(_ *testing.T, p *tb.Program) []string { return []string{p.ID()} },
	"kernel": func(t *testing.T, p *tb.Program) []string { return []string{"core", tb.KernelCore(t, p)} },
	"gcore":  func(t *testing.T, p *tb.Program) []string { return []string{"core", tb.Gcore(t, p)} },
}

func eachLook(t *testing.T, test func(t *testing.T, look look)) {
	for name, look := range looks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, look)
		})
	}
}

func loaders(t *testing.T, flags ...string) string {
	t.Helper()
	return tb.Compile(t, "gcc", "loaders.c", append(flags, "-O1", "-g")...)
}

// library has no frame pointers, so only its unwind table leads through it.
func library(t *testing.T, flags ...string) string {
	t.Helper()
	common := []string{"-O1", "-g", "-shared", "-fPIC", "-nostdlib", "-fomit-frame-pointer", "-Wl,-e,library_entry"}
	return tb.Compile(t, "gcc", "library.c", append(common, flags...)...)
}

// pack puts files into an archive, each at a multiple of 64 KiB after the first.
func pack(t *testing.T, files ...string) (path string, offsets []string) {
	t.Helper()
	const alignment = 64 << 10
	archive := bytes.Repeat([]byte("PK"), alignment/2)
	for _, file := range files {
		data, err := os.ReadFile(file)
		tb.Check(t, err)
		offsets = append(offsets, strconv.Itoa(len(archive)))
		archive = slices.Concat(archive, data, make([]byte, -len(data)&(alignment-1)))
	}
	path = filepath.Join(tb.TempDir(t), "app.apk")
	tb.Check(t, os.WriteFile(path, archive, 0o644))
	return path, offsets
}

// byTables dumps a main thread with nothing but unwind tables.
func byTables(t *testing.T, args []string, more ...string) *stack.Thread {
	t.Helper()
	return tb.Dump(t, slices.Concat(args, more, []string{"--unwind", "cfi"})...).Threads[0]
}

func frameOf(t *testing.T, thread *stack.Thread, function string) stack.Frame {
	t.Helper()
	tb.WantChain(t, thread.Frames, function)
	return thread.Frames[slices.Index(tb.Functions(thread.Frames), function)]
}

func TestLibrariesInsideAnArchive(t *testing.T) {
	for _, flags := range []string{"-Wl,-z,separate-code", "-Wl,-z,noseparate-code", "-fuse-ld=lld", "-Wl,--build-id=none"} {
		t.Run(flags, func(t *testing.T) {
			eachLook(t, func(t *testing.T, look look) {
				archive, offsets := pack(t, library(t, flags), library(t, flags, "-DHIDDEN=library_second"))
				thread := byTables(t, look(t, tb.StartDumpable(t, loaders(t), "archive", archive, offsets[0], offsets[1])))
				tb.WantWhole(t, thread, "rest", "library_second", "library_entry", "between", "library_hidden", "library_entry", "main")
				if f := frameOf(t, thread, "library_second"); f.Module != archive || filepath.Base(f.File) != "library.c" {
					t.Errorf("got %+v", f)
				}
			})
		})
	}
}

func TestCoreSaysThatAnArchiveIsUncheckedAndRefusesANewerOne(t *testing.T) {
	t.Parallel()
	archive, offsets := pack(t, library(t), library(t))
	core := tb.KernelCore(t, tb.StartDumpable(t, loaders(t), "archive", archive, offsets[0], offsets[1]))
	tb.WantText(t, tb.Run(t, "core", "--no-lines", core).Stderr, archive+": it could not be checked")

	// Only its names differ, so its layout fits.
	newer, _ := pack(t, library(t, "-DHIDDEN=library_second"), library(t, "-DHIDDEN=library_second"))
	tb.Check(t, os.Rename(newer, archive))
	written, err := os.Stat(core)
	tb.Check(t, err)
	later := written.ModTime().AddDate(0, 0, 1)
	tb.Check(t, os.Chtimes(archive, later, later))
	r := tb.Run(t, "core", "--no-lines", core)
	tb.WantText(t, r.Stderr, archive+": its first page cannot be read")
	if strings.Contains(r.OK(t), "library_") {
		t.Errorf("it names frames from the newer archive:\n%s", r.Stdout)
	}
}

func TestLibraryUnpackedIntoMemory(t *testing.T) {
	for _, way := range []string{"anonymous", "pieces", "block"} {
		t.Run(way, func(t *testing.T) {
			eachLook(t, func(t *testing.T, look look) {
				args := look(t, tb.StartDumpable(t, loaders(t), way, library(t)))
				// Memory has the unwind table and the exported names.
				thread := byTables(t, args, "--no-lines")
				tb.WantWhole(t, thread, "rest", "??", "library_entry", "main")
				if f := frameOf(t, thread, "library_entry"); f.Module != "[unpacked]" {
					t.Errorf("got %+v", f)
				}
				// It also has the build id, which leads to the rest.
				debugDir := tb.TempDir(t)
				_, id, _ := strings.Cut(tb.Output(t, "readelf", "-n", library(t)), "Build ID: ")
				id = strings.Fields(id)[0]
				tb.Output(t, "install", "-D", library(t), filepath.Join(debugDir, ".build-id", id[:2], id[2:]+".debug"))
				tb.WantWhole(t, byTables(t, args, "--no-lines", "--debug-dir", debugDir), "rest", "library_hidden", "library_entry", "main")
			})
		})
	}
}

func TestCodeMappedASecondTime(t *testing.T) {
	eachLook(t, func(t *testing.T, look look) {
		args := look(t, tb.StartDumpable(t, loaders(t), "again", library(t)))
		tb.WantWhole(t, byTables(t, args, "--no-lines"), "rest", "library_hidden", "library_entry", "main")
	})
}

func TestProgramMovedWholeToAnonymousMemory(t *testing.T) {
	for _, flags := range []string{"-pie", "-no-pie -Wl,-z,noseparate-code"} {
		t.Run(flags, func(t *testing.T) {
			eachLook(t, func(t *testing.T, look look) {
				program := loaders(t, strings.Fields(flags)...)
				thread := byTables(t, look(t, tb.StartDumpable(t, program, "whole")), "--no-lines")
				tb.WantWhole(t, thread, "rest", "main")
				if f := frameOf(t, thread, "rest"); f.Module != program {
					t.Errorf("got %+v", f)
				}
			})
		})
	}
}

func TestUnpackedGoProgramHasItsGoroutines(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		tb.Unsupported(t, "x86-64")
	}
	for _, name := range []string{"live", "kernel"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program := tb.GoBuild{Args: []string{"-ldflags=-s -w"}}.Build(t, "gocore")
			p := tb.Dump(t, looks[name](t, tb.StartDumpable(t, loaders(t), "program", program))...)
			workers := func(g *stack.Goroutine) bool {
				return len(g.IDs) == 50 && g.End == stack.Complete && tb.HasChain(g.Frames, "main.worker")
			}
			if !slices.ContainsFunc(p.Goroutines, workers) {
				t.Fatalf("want 50 workers; got %+v, %q", p.Goroutines, p.Notes)
			}
		})
	}
}

func TestNamedExecutableNamesTheCoreOfItsUnpackedCopy(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		tb.Unsupported(t, "x86-64")
	}
	t.Parallel()
	program := tb.Compile(t, "gcc", "chain.c", "-O2", "-g", "-static")
	for _, way := range []string{"program", "private"} {
		core := tb.KernelCore(t, tb.StartDumpable(t, loaders(t), way, program))
		tb.WantWhole(t, byTables(t, []string{"core", core, program}), "inner", "middle", "outer", "main")
	}
}
