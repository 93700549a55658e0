package symbols_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gostack/integration_test/internal/fixtures"
	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func library(t *testing.T, flags ...string) string {
	t.Helper()
	return tb.Compile(t, "gcc", "library.c", append(flags, "-O1", "-g", "-shared", "-fPIC")...)
}

func TestEveryLinkerLayout(t *testing.T) {
	for _, flags := range []string{
		"-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=lld -no-pie", "-static", "-static-pie", "-static -m32",
		"-Wl,-z,noseparate-code", "-Wl,-z,max-page-size=0x200000", "-no-pie -Wl,-Ttext-segment=0x10000000",
		"-fuse-ld=lld -Wl,--image-base=0x7000000", "-Wl,--build-id=none", "-Wl,--no-eh-frame-hdr", "-fno-asynchronous-unwind-tables",
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			target := tb.StartAsleep(t, tb.Compile(t, "gcc", "chain.c", append(strings.Fields(flags), "-O2", "-g")...))
			p := tb.Dump(t, "--unwind", "cfi", target.ID())
			fixtures.WantChainWithLines(t, p)
			inner := fixtures.Frame(t, p.Threads[0].Frames, "inner")
			for _, m := range p.Modules {
				if m.Path == inner.Module && inner.PC-inner.Offset == m.Start {
					return
				}
			}
			t.Fatalf("%+v is in none of %+v", inner, p.Modules)
		})
	}
}

func TestFileMappedTwiceAndAsData(t *testing.T) {
	t.Parallel()
	thread := tb.Dump(t, tb.StartAsleep(t, fixtures.Hard(t), "twice", library(t)).ID()).Threads[0]
	tb.WantWhole(t, thread, "rest", "library_hidden", "library_entry", "between_copies", "library_hidden", "library_entry", "main")
}

func TestTextMovedToAnonymousMemory(t *testing.T) {
	for _, flags := range []string{"-Wl,-z,separate-code", "-Wl,-z,noseparate-code", "-fuse-ld=lld"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			target := tb.StartAsleep(t, tb.Compile(t, "gcc", "hard.c", "-O2", flags), "moved")
			tb.WantWhole(t, tb.Dump(t, target.ID()).Threads[0], "rest", "last_call", "main")
		})
	}
}

// asEachUser runs a test as root, who may open any mapped file, and as an ordinary user.
func asEachUser(t *testing.T, test func(t *testing.T, root bool, start func(...string) *tb.Program, dump func(...string) tb.Result)) {
	for _, root := range []bool{true, false} {
		t.Run(map[bool]string{true: "root", false: "user"}[root], func(t *testing.T) {
			t.Parallel()
			tb.NeedRoot(t)
			command := func(args ...string) *exec.Cmd {
				if root {
					return exec.Command(args[0], args[1:]...)
				}
				return fixtures.AsNobody(t, exec.Command(args[0], args[1:]...))
			}
			test(t, root, func(args ...string) *tb.Program {
				p := tb.Launch(t, command(args...))
				p.Expect("ready")
				tb.AwaitAsleep(t, p.PID, 0)
				return p
			}, func(args ...string) tb.Result {
				return tb.Finish(t, command(append([]string{tb.Gostack(t), "-f", "json"}, args...)...))
			})
		})
	}
}

func mainThread(t *testing.T, r tb.Result) *stack.Thread {
	t.Helper()
	return tb.Parse(t, r.OK(t)).Processes[0].Threads[0]
}

func TestProgramKeepsItsNamesWhereverItIs(t *testing.T) {
	asEachUser(t, func(t *testing.T, _ bool, start func(...string) *tb.Program, dump func(...string) tb.Result) {
		program := tb.Compile(t, "gcc", "chain.c", "-O2", "-g")
		path := fixtures.CopyFile(t, program, filepath.Join(tb.TempDir(t), "with space\nand newline"))
		target := start(path)
		check := func() { fixtures.WantChainWithLines(t, tb.Parse(t, dump(target.ID()).OK(t)).Processes[0]) }
		check()
		tb.Check(t, os.Remove(path))
		check()
		fixtures.CopyFile(t, fixtures.Hard(t), path)
		check()
		target = start(fixtures.Hard(t), "memfd", program)
		check()
	})
}

func TestReplacedLibraryIsNeverNamedByItsSuccessor(t *testing.T) {
	asEachUser(t, func(t *testing.T, root bool, start func(...string) *tb.Program, dump func(...string) tb.Result) {
		path := fixtures.CopyFile(t, library(t), filepath.Join(tb.TempDir(t), "odd\nname.so"))
		target := start(fixtures.Hard(t), "library", path)
		tb.WantWhole(t, mainThread(t, dump(target.ID())), "rest", "library_hidden", "library_entry", "main")
		fixtures.CopyFile(t, library(t, "-DHIDDEN=library_newer", "-fstack-protector-all"), path)
		r := dump(target.ID())
		if root {
			tb.WantWhole(t, mainThread(t, r), "rest", "library_hidden", "library_entry", "main")
			return
		}
		// What is loaded has the unwind table and the exported names.
		tb.WantWhole(t, mainThread(t, r), "rest", "??", "library_entry", "main")
		tb.WantText(t, r.Stderr, "deleted or replaced")
		saved := tb.TempDir(t)
		fixtures.CopyFile(t, library(t), filepath.Join(saved, filepath.Base(path)))
		tb.WantWhole(t, mainThread(t, dump(target.ID(), "--debug-dir", saved)), "rest", "library_hidden", "library_entry", "main")
	})
}

// withoutMapFiles runs gostack as root, but without the right to open map_files.
func withoutMapFiles(t *testing.T, args ...string) tb.Result {
	t.Helper()
	return tb.Finish(t, exec.Command(tb.Tool(t, "setpriv"), append([]string{"--bounding-set=-sys_admin,-checkpoint_restore", tb.Gostack(t), "-f", "json"}, args...)...))
}

func TestAnotherMountNamespace(t *testing.T) {
	t.Parallel()
	dir := tb.TempDir(t)
	path := fixtures.CopyFile(t, library(t, "-DHIDDEN=library_newer", "-fstack-protector-all"), filepath.Join(dir, "lib.so"))
	target := fixtures.InNamespaces(t, `mount -t tmpfs none "$0"; cp "$1" "$2"; exec "$3" library "$2"`, dir, library(t), path, fixtures.Hard(t))
	for _, r := range []tb.Result{tb.Run(t, "-f", "json", target.ID()), withoutMapFiles(t, target.ID())} {
		tb.WantWhole(t, mainThread(t, r), "rest", "library_hidden", "library_entry", "main")
	}
}

func TestChrootWithItsOwnDebugFiles(t *testing.T) {
	t.Parallel()
	tb.NeedRoot(t)
	root := tb.TempDir(t)
	program, debug := strip(t, tb.Compile(t, "gcc", "chain.c", "-O2", "-g", "-static"), root)
	tb.Check(t, os.Rename(debug, filepath.Join(root, "real.debug")))
	link := filepath.Join(root, "usr/lib/debug", buildIDPath(t, program))
	tb.Check(t, os.MkdirAll(filepath.Dir(link), 0o755))
	tb.Check(t, os.Symlink("/real.debug", link)) // absolute, and so only right inside the root
	cmd := exec.Command("/" + filepath.Base(program))
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root}
	target := tb.Launch(t, cmd)
	target.Expect("ready")
	tb.AwaitAsleep(t, target.PID, 0)
	fixtures.WantChainWithLines(t, tb.Dump(t, target.ID()))
	fixtures.WantChainWithLines(t, tb.Parse(t, withoutMapFiles(t, target.ID()).OK(t)).Processes[0])
}

func TestPerfMapInTheTargetsNamespace(t *testing.T) {
	t.Parallel()
	// Text without a file beside it is generated code to us, and the map names it.
	target := fixtures.InNamespaces(t, `exec 3<"$0"; mount -t tmpfs none /tmp; mount -t proc none /proc; exec /proc/self/fd/3`,
		tb.Compile(t, "gcc", "jit.c", "-O1", "-fno-omit-frame-pointer"))
	tb.WantWhole(t, tb.Dump(t, target.ID()).Threads[0], "rest", "newer name", "main")

	// A FIFO or a link out of the root is not opened in its place.
	inside := procfs.Path(target.PID, "root/tmp/perf-1.map")
	outside := fixtures.CopyFile(t, inside, filepath.Join(tb.TempDir(t), "outside.map"))
	for want, replace := range map[string]func() error{
		"not a regular file": func() error { return syscall.Mkfifo(inside, 0o666) },
		"/tmp/perf-PID.map":  func() error { return os.Symlink("../../.."+outside, inside) },
	} {
		tb.Check(t, os.Remove(inside))
		tb.Check(t, replace())
		r := tb.Run(t, "-f", "json", target.ID())
		tb.WantWhole(t, mainThread(t, r), "rest", "??", "main")
		tb.WantText(t, r.Stderr, want)
	}
}
