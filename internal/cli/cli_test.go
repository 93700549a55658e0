package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	tb "gostack/internal/testbed"
)

func TestFlagsMayStandAnywhereButAChildKeepsItsOwn(t *testing.T) {
	for given, want := range map[string]string{
		"12 --group 13":             "[--group -- 12 13] []",
		"-o core 12":                "[-o core -- 12] []",
		"--group core k -o x":       "[core --group -o x -- k] []",
		"report run":                "[report -- run] []",
		"report -- -x":              "[report -- -x] []",
		"run --idle 5 make -o x":    "[run --idle 5] [make -o x]",
		"profile --tree -- ls -- x": "[profile --tree] [ls -- x]",
		"12 --depth":                "[--depth] []",
		"help core":                 "[core --help] []",
	} {
		line := arrange(strings.Fields(given), commands())
		if got := fmt.Sprint(line.args, line.child); got != want {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}

func TestDurationsOfGoAndOfTimeout(t *testing.T) {
	for text, want := range map[string]time.Duration{"90": 90 * time.Second, "0.5": 500 * time.Millisecond, "1h2m": 62 * time.Minute, "1.5d": 36 * time.Hour} {
		var got time.Duration
		if err := duration(&got)(text); err != nil || got != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1", "-1s", "nan", "inf", "1e30", "5 s", "d"} {
		if duration(new(time.Duration))(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestFormatFollowsTheExtensionUnlessGiven(t *testing.T) {
	const refused = ""
	for _, c := range []struct{ name, flag, want string }{
		{"a.JSONL", "", "json"}, {"a.pb.gz", "", "pprof"}, {"a.log", "", "text"}, {"a.json", "folded", "folded"},
		{"a.gz", "pprof", "pprof"}, {"a.gz", "json", refused}, {"a.svg", "", refused},
	} {
		s := &settings{output: filepath.Join(t.TempDir(), c.name), format: c.flag}
		got := refused
		if to, err := s.destination(os.Stdout); err == nil {
			got = to.format
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestFailedWriteLeavesTheOldFileAndNoOther(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	tb.Check(t, os.WriteFile(path, []byte("old"), 0o600))
	to, err := (&settings{output: path}).destination(os.Stdout)
	tb.Check(t, err)
	err = to.write(func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return unix.ENOSPC
	})
	kept, _ := os.ReadFile(path)
	files, _ := os.ReadDir(dir)
	if !errors.Is(err, unix.ENOSPC) || string(kept) != "old" || len(files) != 1 {
		t.Fatalf("got %v, with %q in one of %v", err, kept, files)
	}
}

func TestHurriedOutletGivesUpOnlyOnAStalledReader(t *testing.T) {
	reader, writer, err := os.Pipe()
	tb.Check(t, err)
	defer reader.Close()
	defer writer.Close()
	hurry := make(chan struct{})
	close(hurry)
	out := &outlet{file: writer, hurry: hurry}
	const size = 4 << 20
	go func() { _, _ = io.CopyN(io.Discard, reader, size) }()
	if n, err := out.Write(make([]byte, 2*size)); n < size || !errors.Is(err, errStalled) {
		t.Fatalf("wrote %d bytes: %v", n, err)
	}
}
