package module

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"
	"weak"

	"golang.org/x/sys/unix"

	"gostack/internal/module/debuginfod"
)

// isMapped asks the kernel whether we have a file mapped.
func isMapped(t *testing.T, path string) bool {
	t.Helper()
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Contains(string(maps), path+"\n")
}

func collectUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for stop := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(stop) {
			t.Fatalf("gave up waiting until %s", what)
		}
		runtime.GC()
	}
}

// run has a process come and go, and returns the module of its one library.
func (s *session) run(t *testing.T, path string) *Module {
	t.Helper()
	space := s.space(t, new(fake).load(base, library(1), path, 0))
	defer space.Close()
	m := space.At(text)
	wantModule(t, m, "01010101", base, true)
	return m
}

// crowdOut runs so many other programs that no earlier file is recent, and
// waits until the collector has released the first of them.
func (s *session) crowdOut(t *testing.T) {
	t.Helper()
	first := write(t, library(1))
	s.run(t, first)
	for range maxRecent {
		s.run(t, write(t, library(1)))
	}
	collectUntil(t, "an unused file is unmapped", func() bool { return !isMapped(t, first) })
}

func TestFileStaysWhileAStackNeedsItAndThenGoesWithItsValues(t *testing.T) {
	type names struct{ file *File }
	var cache PerFile[names]
	s, path := newSession(), write(t, library(1))
	kept := s.run(t, path)
	cache.Set(kept.File, &names{kept.File})
	value := weak.Make(cache.Get(kept.File))

	s.crowdOut(t)
	if !isMapped(t, path) || kept.File.Code(page)[0] != 1 || value.Value() == nil || s.run(t, path).File != kept.File {
		t.Fatal("a file that is needed was let go")
	}
	runtime.KeepAlive(kept)

	s.crowdOut(t)
	collectUntil(t, "the file is let go", func() bool {
		s.Files.mu.Lock()
		defer s.Files.mu.Unlock()
		return !isMapped(t, path) && value.Value() == nil && len(s.opened) == maxRecent
	})
}

func TestOpenSpaceKeepsItsFilesAndAClosedOneDoesNot(t *testing.T) {
	s, path := newSession(), write(t, library(1))
	space := s.space(t, new(fake).load(base, library(1), path, 0))
	space.At(text)
	s.crowdOut(t)
	if !isMapped(t, path) || !bytes.Equal(space.Text(text, 2), []byte{1, 1}) {
		t.Fatal("an open space lost its file")
	}
	space.Close()
	s.crowdOut(t)
	collectUntil(t, "the file is unmapped", func() bool { return !isMapped(t, path) })
	if space.At(text) != nil {
		t.Error("a closed space has code")
	}
}

func TestProgramThatIsRunAgainAndAgainIsLoadedOnce(t *testing.T) {
	s, compiler := newSession(), write(t, library(1))
	first := weak.Make(s.run(t, compiler).File)
	for range 2 * maxRecent {
		s.run(t, write(t, library(1)))
		runtime.GC()
		if s.run(t, compiler).File != first.Value() {
			t.Fatal("it was loaded again")
		}
	}
}

func TestCompanionStaysAsLongAsItsFile(t *testing.T) {
	s, path := newSession(), write(t, library(2))
	m := s.run(t, write(t, library(1)))
	code := m.File.Companion(path, func(*Object) bool { return true }).Code(page)
	s.crowdOut(t)
	if !isMapped(t, path) || code[0] != 2 {
		t.Fatal("the companion was let go")
	}
	runtime.KeepAlive(m)
	collectUntil(t, "the companion is unmapped", func() bool { return !isMapped(t, path) })
}

func TestDownloadStaysAsLongAsItsFile(t *testing.T) {
	const id = "02020202"
	served, cache := t.TempDir(), t.TempDir()
	if err := os.CopyFS(served, fstest.MapFS{"buildid/" + id + "/debuginfo": {Data: library(2)}}); err != nil {
		t.Fatal(err)
	}
	t.Setenv("DEBUGINFOD_URLS", "file://"+served)
	t.Setenv("DEBUGINFOD_CACHE_PATH", cache)
	s := newSession()
	var err error
	s.Debuginfod, err = debuginfod.FromEnvironment()
	if err != nil {
		t.Fatal(err)
	}
	m := s.run(t, write(t, library(1)))
	code := m.File.fetch(id, debuginfod.DebugInfo, "shared").Code(page)
	s.crowdOut(t)
	if !isMapped(t, filepath.Join(cache, id, "debuginfo")) || code[0] != 2 {
		t.Fatal("the download was let go")
	}
	runtime.KeepAlive(m)
}

func TestMappedFileHoldsNoDescriptor(t *testing.T) {
	path := write(t, library(1))
	m := newSession().run(t, path)
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, fd := range descriptors {
		if link, _ := os.Readlink(fd); link == path {
			t.Errorf("%s is still open", fd)
		}
	}
	if len(descriptors) == 0 || !isMapped(t, path) {
		t.Error("nothing was mapped, or no descriptor was listed")
	}
	runtime.KeepAlive(m)
}

func TestReopenGivesTheSameBytesWhateverBecameOfThePath(t *testing.T) {
	for name, offset := range map[string]uint64{"whole": 0, "in an archive": page} {
		path := write(t, make([]byte, offset), library(1))
		file := newSession().space(t, new(fake).load(base, library(1), path, offset)).At(text).File
		for _, change := range []func() error{
			func() error { return nil },
			func() error { return os.Rename(write(t, library(2)), path) },
			func() error { return os.Remove(path) },
		} {
			if err := change(); err != nil {
				t.Fatal(err)
			}
			handle, err := file.Reopen()
			if err != nil {
				t.Fatal(err)
			}
			if got, _ := io.ReadAll(handle); !bytes.Equal(got, library(1)) {
				t.Errorf("%s: it has other bytes", name)
			}
			_ = handle.Close()
		}
	}
}

func TestRealShortageOfDescriptorsIsNoMissingFile(t *testing.T) {
	s := newSession()
	space := s.space(t, new(fake).load(base, library(1), write(t, library(1)), 0))
	space.source.Root()
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	space.At(text)
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if all := strings.Join(s.warnings, "\n"); !strings.Contains(all, "ulimit -n") || strings.Contains(all, "--sysroot") {
		t.Errorf("got %q", all)
	}
}

func TestBriefShortageOfDescriptorsIsWaitedOut(t *testing.T) {
	failures := 3
	err := newSession().withDescriptors(func() error {
		if failures == 0 {
			return nil
		}
		failures--
		return unix.EMFILE
	})
	if err != nil {
		t.Error(err)
	}
}
