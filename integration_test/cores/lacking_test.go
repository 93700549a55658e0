package cores_test

import (
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

var crashChain = []string{"settle", "close_books", "main"}

func crash(t *testing.T, p *tb.Program) string {
	t.Helper()
	return tb.CoreAfter(t, p, func() { p.Send("go") })
}

func setFilter(t *testing.T, p *tb.Program, filter string) {
	t.Helper()
	tb.Check(t, os.WriteFile("/proc/"+p.ID()+"/coredump_filter", []byte(filter), 0))
}

// dropFileList gives NT_FILE an unknown type, and reports whether the core had it.
func dropFileList(t *testing.T, core string) (had bool) {
	t.Helper()
	handle, err := os.OpenFile(core, os.O_RDWR, 0)
	tb.Check(t, err)
	defer handle.Close()
	file, err := elf.NewFile(handle)
	tb.Check(t, err)
	notes, err := io.ReadAll(file.Progs[0].Open())
	tb.Check(t, err)
	const ntFile = 0x46494c45
	at := strings.Index(string(notes), string(binary.LittleEndian.AppendUint32(nil, ntFile))+"CORE")
	if at < 0 {
		return false
	}
	_, err = handle.WriteAt([]byte("none"), int64(file.Progs[0].Off)+int64(at))
	tb.Check(t, err)
	return true
}

func TestCoreOfTooManyMappingsFindsItsModules(t *testing.T) {
	t.Parallel()
	target := tb.StartDumpable(t, tb.Compile(t, "gcc", "crash.c", "-O1", "-g"), "many")
	setFilter(t, target, "0x31")
	core := crash(t, target)
	if dropFileList(t, core) {
		tb.Unsupported(t, "a kernel that leaves out an NT_FILE of more than 4 MiB")
	}
	thread := tb.Dump(t, "core", core).Threads[0]
	tb.WantWhole(t, thread, crashChain...)
	if got, want := thread.Frames[0].Line, tb.Line(t, "crash.c", "// in settle"); got != want {
		t.Errorf("it crashed at line %d, want %d", got, want)
	}
}

func TestCoreWithoutItsListOfFilesEqualsOneWithIt(t *testing.T) {
	for _, build := range []string{"gcc -pie", "gcc -no-pie", "gcc -m32", "gcc -static", "gcc -static-pie", "gcc -fuse-ld=lld", "musl-gcc"} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(build)
			core := tb.KernelCore(t, tb.StartDumpable(t, tb.Compile(t, words[0], "crash.c", append(words[1:], "-O1", "-g")...)))
			wantSameWithoutFileList(t, core, crashChain...)
		})
	}
	t.Run("dlmopen", func(t *testing.T) {
		t.Parallel()
		program := tb.Compile(t, "gcc", "hard.c", "-O2", "-g")
		core := tb.KernelCore(t, tb.StartDumpable(t, program, "twice", library(t)))
		wantSameWithoutFileList(t, core, "library_hidden", "library_entry", "between_copies", "library_hidden")
	})
	t.Run("relative path", func(t *testing.T) {
		t.Parallel()
		program := tb.Compile(t, "gcc", "crash.c", "-O1", "-g")
		// The core goes to another directory than the program started in.
		target := tb.StartDumpable(t, "sh", "-c", `ln -s "$0" program; exec ./program`, program)
		link := filepath.Join(target.Cmd.Dir, "program")
		tb.Check(t, os.Remove(link))
		core := filepath.Join(tb.TempDir(t), "core")
		tb.Check(t, os.Rename(tb.KernelCore(t, target), core))
		tb.Check(t, os.Symlink(program, link))
		wantSameWithoutFileList(t, core, crashChain...)
	})
	t.Run("script", func(t *testing.T) {
		t.Parallel()
		program := tb.Compile(t, "gcc", "chain.c", "-O2", "-g")
		script := filepath.Join(tb.TempDir(t), "script")
		tb.Finish(t, exec.Command("sh", "-c", `echo "#!$0" >"$1"; chmod +x "$1"`, program, script)).OK(t)
		wantSameWithoutFileList(t, tb.KernelCore(t, tb.StartDumpable(t, script)), "inner", "middle", "outer", "main")
	})
}

func wantSameWithoutFileList(t *testing.T, core string, chain ...string) {
	t.Helper()
	want := tb.Dump(t, "core", "--no-lines", core).Threads[0]
	if !dropFileList(t, core) {
		t.Fatal("the core has no NT_FILE to drop")
	}
	r := tb.Run(t, "core", "--no-lines", "-f", "json", core)
	p := tb.Parse(t, r.OK(t)).Processes[0]
	tb.WantWhole(t, p.Threads[0], chain...)
	// The loader knows a library by the path that it opened, which may be a link.
	samePlace := func(a, b stack.Frame) bool { return a.PC == b.PC && a.Offset == b.Offset && a.Function == b.Function }
	if !slices.EqualFunc(p.Threads[0].Frames, want.Frames, samePlace) || len(p.Notes) > 0 || strings.Contains(r.Stderr, "--sysroot") {
		t.Errorf("got %+v, %q, %q; with the list, %+v", p.Threads[0].Frames, p.Notes, r.Stderr, want.Frames)
	}
}

func TestCoreWithoutFirstPagesUsesOnlyTheNamedExecutable(t *testing.T) {
	for writer, write := range tb.CoreWriters {
		for _, flag := range []string{"-pie", "-no-pie", "-m32", "-static"} {
			t.Run(writer+" "+flag, func(t *testing.T) {
				t.Parallel()
				program := tb.Compile(t, "gcc", "chain.c", "-O2", "-g", flag)
				target := tb.StartDumpable(t, program)
				setFilter(t, target, "0x3")
				core := write(t, target)

				p := tb.Dump(t, "core", "--no-lines", core, program)
				tb.WantWhole(t, p.Threads[0], "pause", "inner", "middle", "outer", "main")
				tb.WantText(t, strings.Join(p.Notes, "\n"), "the core lacks the first page of "+program, "could not be checked", "coredump_filter")

				unnamed := tb.Run(t, "core", "--no-lines", core)
				tb.WantText(t, unnamed.OK(t), "unless you give the executable")
				wrong := tb.Run(t, "core", "--no-lines", core, tb.Compile(t, "gcc", "crash.c", "-O1", "-g", flag))
				tb.WantText(t, wrong.Stderr, "cannot use ", "their layouts differ")
				for _, text := range []string{unnamed.Stdout, wrong.OK(t)} {
					if strings.Contains(text, " in inner ") || strings.Contains(text, " in settle ") || !strings.Contains(text, " in ?? ") {
						t.Errorf("want only addresses in the program:\n%s", text)
					}
				}
			})
		}
	}
}

func TestCoreWithNeitherListNorFirstPagesUsesTheNamedExecutable(t *testing.T) {
	t.Parallel()
	program := tb.Compile(t, "gcc", "crash.c", "-O1", "-g")
	target := tb.StartDumpable(t, program)
	setFilter(t, target, "0x3")
	core := crash(t, target)
	dropFileList(t, core)
	tb.WantText(t, tb.Run(t, "core", core).OK(t), "does not list the files", "give the executable")
	tb.WantText(t, tb.Run(t, "core", core, tb.Compile(t, "gcc", "chain.c", "-O2", "-g")).Stderr, "cannot use ", "does not fit")
	p := tb.Dump(t, "core", core, program)
	tb.WantChain(t, p.Threads[0].Frames, crashChain...)
	tb.WantText(t, strings.Join(p.Notes, "\n"), "could not be checked")
}
