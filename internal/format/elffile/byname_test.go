package elffile_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"gostack/internal/format/elffile"
	"gostack/internal/testbed"
)

func TestSymbolsAreFoundByNameThroughEitherHashTable(t *testing.T) {
	for _, style := range []string{"gnu", "sysv"} {
		path := filepath.Join(t.TempDir(), "exports")
		testbed.Finish(t, exec.Command(testbed.Tool(t, "gcc"), "-rdynamic", "-Wl,--hash-style="+style, "-o", path, testbed.Fixture("byname.c"))).OK(t)
		data, err := os.ReadFile(path)
		testbed.Check(t, err)
		file, err := elffile.Parse(data)
		testbed.Check(t, err)

		want := addresses(t, path)
		for name, exported := range map[string]bool{"shown": true, "shown_too": true, "main": true, "hidden": false, "show": false, "__libc_start_main": false} {
			if got, ok := file.Exported(name); ok != exported || ok && got.Start != want[name] {
				t.Errorf("%s: Exported(%q) is %#x, %t", style, name, got.Start, ok)
			}
			if got, _ := file.Defined(name); got.Start != want[name] {
				t.Errorf("%s: Defined(%q) is %#x, want %#x", style, name, got.Start, want[name])
			}
		}
	}
}

// addresses returns what the standard library reads in a file's symbol table.
func addresses(t *testing.T, path string) map[string]uint64 {
	t.Helper()
	file, err := elf.Open(path)
	testbed.Check(t, err)
	defer func() { _ = file.Close() }()
	symbols, err := file.Symbols()
	testbed.Check(t, err)
	byName := map[string]uint64{}
	for _, s := range symbols {
		byName[s.Name] = s.Value
	}
	return byName
}
