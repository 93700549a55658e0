package module

import (
	"bytes"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"gostack/internal/source"
)

// Each test has a library's header at base, and so its code at text.
const base, text = 0x10000, 0x11000

func wantModule(t *testing.T, m *Module, id string, bias uint64, onDisk bool) {
	t.Helper()
	if m == nil || m.File == nil || m.BuildID != id || m.Bias != bias || m.File.OnDisk() != onDisk {
		t.Fatalf("want build id %s at %#x, on disk: %t; got %+v", id, bias, onDisk, m)
	}
}

func TestProcessesShareAFileAtTheirOwnAddresses(t *testing.T) {
	s, path := newSession(), write(t, library(1))
	first := s.space(t, new(fake).load(base, library(1), path, 0))
	second := s.space(t, new(fake).load(0x50000, library(1), path, 0))
	wantModule(t, first.At(text), "01010101", base, true)
	wantModule(t, second.At(0x51000), "01010101", 0x50000, true)
	if first.At(text).File != second.At(0x51000).File {
		t.Error("the file was loaded twice")
	}
	if first.At(base) != nil || first.Owner(base+2*page) != first.At(text) || first.Owner(base+3*page) != nil {
		t.Error("a module has code at its text alone, and owns its data")
	}
	s.wantWarning(t, "")
}

func TestEachLibraryOfAnArchiveIsItsOwnModule(t *testing.T) {
	// The archive is itself an ELF file, as a self-extracting one is.
	s, path := newSession(), write(t, library(1), library(2), library(3))
	process := new(fake).load(base, library(3), path, 6*page).load(0x20000, library(1), path, 0).load(0x30000, library(2), path, 3*page)
	space := s.space(t, process)
	wantModule(t, space.At(text), "03030303", base, true)
	wantModule(t, space.At(0x21000), "01010101", 0x20000, true)
	wantModule(t, space.At(0x31000), "02020202", 0x30000, true)
	s.wantWarning(t, "")
}

func TestSecondMappingOfCodeHasItsOwnBiasAndNoData(t *testing.T) {
	for name, again := range map[string]uint64{"below": 0x5000, "above": 0x90000} {
		t.Run(name, func(t *testing.T) {
			path := write(t, library(1))
			process := new(fake).load(base, library(1), path, 0)
			process.add(source.Mapping{Start: again, Offset: page, Exec: true, Path: path}, library(1)[page:2*page])
			process.add(source.Mapping{Start: again + page}, make([]byte, page))
			// What is loaded at the first mapping must serve for the second too.
			for _, onDisk := range []bool{true, false} {
				space := newSession().space(t, process)
				wantModule(t, space.At(again), "01010101", again-page, onDisk)
				wantModule(t, space.At(text), "01010101", base, onDisk)
				if m := space.Owner(again + page); m != nil {
					t.Errorf("the memory after it is owned by %+v", m)
				}
				if err := os.RemoveAll(path); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

func TestAnonymousCodeBelongsToAFileOnlyIfItIsACopy(t *testing.T) {
	path := write(t, library(1))
	process := new(fake).load(base, library(1), path, 0)
	process.add(source.Mapping{Start: text, Exec: true}, library(1)[page:2*page])
	wantModule(t, newSession().space(t, process).At(text), "01010101", base, true)

	process.add(source.Mapping{Start: text, Exec: true}, bytes.Repeat([]byte{9}, page))
	if space := newSession().space(t, process); !space.Generated(text) {
		t.Errorf("other code was taken for %+v", space.At(text))
	}
}

func TestUnpackedImageEndsWhereGeneratedCodeBegins(t *testing.T) {
	s, process := newSession(), new(fake).load(base, library(1), "", 0)
	process.mappings = source.Mappings{{Start: base, End: base + 8*page, Read: true, Write: true, Exec: true}}
	space := s.space(t, process)
	wantModule(t, space.At(text), "01010101", base, false)
	if !space.Generated(base + 5*page) {
		t.Error("code past the image was taken for the image's")
	}
	s.wantWarning(t, "")
}

func TestCodeCacheInAFileIsGenerated(t *testing.T) {
	s, process := newSession(), new(fake)
	process.add(source.Mapping{Start: text, Exec: true, Path: write(t, make([]byte, page))}, make([]byte, page))
	if !s.space(t, process).Generated(text) {
		t.Error("it was taken for a module")
	}
	s.wantWarning(t, "")
}

func TestFileThatCannotBeUsedIsReportedAsWhatItIs(t *testing.T) {
	for want, spoil := range map[string]func(*fake, string) error{
		"cannot open it":                 func(_ *fake, path string) error { return os.Remove(path) },
		"is not the one that was loaded": func(_ *fake, path string) error { return os.WriteFile(path, library(2), 0o644) },
		"cannot read it: not an ELF":     func(_ *fake, path string) error { return os.WriteFile(path, []byte("text"), 0o644) },
		"run out of file descriptors": func(process *fake, path string) error {
			process.openErr = &os.PathError{Op: "open", Path: path, Err: unix.EMFILE}
			return os.Remove(path)
		},
		"": func(process *fake, path string) error {
			process.ended = true
			return os.Remove(path)
		},
	} {
		s, path := newSession(), write(t, library(1))
		process := new(fake).load(base, library(1), path, 0)
		space := s.space(t, process)
		if err := spoil(process, path); err != nil {
			t.Fatal(err)
		}
		wantModule(t, space.At(text), "01010101", base, false)
		s.wantWarning(t, want)
	}
}

func TestFileWithoutAHeaderInMemoryMustBePresumedAndFit(t *testing.T) {
	for _, test := range []struct {
		onDisk   byte
		presumed bool
		used     bool
		warning  string
	}{
		{1, true, true, "could not be checked"},
		{1, false, false, "its first page cannot be read, so nothing shows"},
		{2, true, false, "is not the one that was loaded"},
	} {
		s := newSession()
		process := new(fake).load(base, library(1), write(t, make([]byte, page), library(test.onDisk)), page)
		process.presumed = test.presumed
		delete(process.pages, base)
		if m := s.space(t, process).At(text); m == nil || (m.File != nil) != test.used {
			t.Errorf("%+v gave %+v", test, m)
		}
		s.wantWarning(t, test.warning)
	}
}

func TestEntryPointIsKnownWithoutAnyFile(t *testing.T) {
	process := new(fake).load(base, library(1), write(t, library(1)), 0)
	process.entry = text + 0x100
	delete(process.pages, base)
	space := newSession().space(t, process)
	for addr, want := range map[uint64]string{text + 0xff: "", text + 0x121: "_start", text + 0x200: ""} {
		if name, _, _ := space.Function(addr); name != want {
			t.Errorf("%#x is in %q, want %q", addr, name, want)
		}
	}
}

func TestLibraryLoadedInPlaceOfAnotherIsNoticed(t *testing.T) {
	process := new(fake).load(base, library(1), write(t, library(1)), 0)
	space := newSession().space(t, process)
	used := []*Module{space.At(text)}
	if changed, _ := space.Refresh(); changed || !space.Intact(used) {
		t.Fatal("nothing has changed yet")
	}
	process.load(base, library(2), write(t, library(2)), 0)
	if space.Intact(used) {
		t.Fatal("the new header was not noticed")
	}
	if changed, _ := space.Refresh(); !changed {
		t.Fatal("the code has changed")
	}
	wantModule(t, space.At(text), "02020202", base, true)
}

func TestFileGivesOnlyTheMemoryThatCannotHaveChanged(t *testing.T) {
	process := new(fake).load(base, library(1), write(t, library(1)), 0)
	delete(process.pages, text)
	delete(process.pages, base+2*page)
	space := newSession().space(t, process)
	got := make([]byte, 2)
	if n := space.ReadAt(got, text); n != 2 || got[0] != 1 {
		t.Errorf("its code is %v", got[:n])
	}
	if n := space.ReadAt(got, base+2*page); n != 0 {
		t.Errorf("its data is %v", got[:n])
	}
}
