package playback_test

import (
	"bufio"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gostack/internal/format/elffile"
	"gostack/internal/module"
	"gostack/internal/profile"
	"gostack/internal/profile/saved"
	"gostack/internal/sampler/playback"
	"gostack/internal/source/perfdata"
	"gostack/internal/source/rootfs"
	"gostack/internal/target"
	tb "gostack/internal/testbed"
	"gostack/output"
	"gostack/stack"
)

// FuzzPlay checks that whatever is accepted gives a profile that can be saved and read again.
func FuzzPlay(f *testing.F) {
	seed, err := os.ReadFile(tb.Fixture("perfdata/tiny.data"))
	tb.Check(f, err)
	f.Add(seed)
	programs, err := rootfs.New(unix.AT_FDCWD, tb.Fixture("perfdata"))
	tb.Check(f, err)
	path := filepath.Join(f.TempDir(), "perf.data")
	f.Fuzz(func(t *testing.T, data []byte) {
		tb.Check(t, os.WriteFile(path, data, 0o600))
		file, err := os.Open(path)
		tb.Check(t, err)
		defer file.Close()
		recording, err := perfdata.Open("input", file, bufio.NewReader(file))
		if err != nil {
			return
		}
		defer recording.Close()
		session := target.NewSession(target.Options{Search: module.Search{DebugDirs: []*rootfs.Root{programs}}}, func(message string) {
			if strings.Contains(message, elffile.ErrBug.Error()) {
				t.Error(message)
			}
		})
		defer session.Close()
		var written bytes.Buffer
		if playback.Play(session, recording, playback.Options{}, func(r *stack.Record) { _ = output.Record(&written, r) }) != nil {
			return
		}
		sum := profile.NewSum(true)
		tb.Check(t, saved.Read("its JSON", &written, saved.Handler{Record: sum.Add, Warn: func(string) {}}))
	})
}
