package elffile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"
)

func mappedFile(t *testing.T) (f *File, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, append(tiny(), make([]byte, 1<<17)...), 0o644); err != nil {
		t.Fatal(err)
	}
	handle, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer handle.Close()
	f, err = Map(handle)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f, path
}

func TestFileThatShrinksIsBlamed(t *testing.T) {
	f, path := mappedFile(t)
	if err := os.Truncate(path, 0); err != nil {
		t.Fatal(err)
	}
	if err := Guard(func() { t.Log(f.Data[len(f.Data)-1]) }); !errors.Is(err, ErrFault) {
		t.Fatalf("got %v", err)
	}
}

func TestOurOwnPanicIsOurBug(t *testing.T) {
	f, _ := mappedFile(t)
	var missing *File
	for name, read := range map[string]func(){
		"an index out of range": func() { t.Log(f.Segments[len(f.Data)]) },
		"a nil pointer":         func() { t.Log(missing.Word) },
		"a plain panic":         func() { panic("impossible") },
		// No process has its third page mapped.
		"a fault outside any mapping": func() { t.Log(*(*byte)(unsafe.Add(unsafe.Pointer(missing), 8192))) },
	} {
		err := Guard(read)
		if !errors.Is(err, ErrBug) || !strings.Contains(err.Error(), "(guard_test.go:") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
