package supervise

import (
	"bufio"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// patience is far more than anything takes.
const patience = 2 * time.Minute

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pipe(t *testing.T) (reader, writer *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	check(t, err)
	check(t, reader.SetReadDeadline(time.Now().Add(patience)))
	t.Cleanup(func() {
		_ = reader.Close()
		_ = writer.Close()
	})
	return reader, writer
}

// startShell starts a script, and waits for the first line that it prints.
func startShell(t *testing.T, script string) *Child {
	t.Helper()
	reader, writer := pipe(t)
	child, err := Start([]string{"/bin/sh", "-c", script}, writer, writer)
	check(t, err)
	t.Cleanup(func() { child.End(0, 0) })
	_, err = bufio.NewReader(reader).ReadString('\n')
	check(t, err)
	return child
}

func wantOutcome(t *testing.T, child *Child, want Outcome) {
	t.Helper()
	if !child.exitsWithin(patience) || child.Outcome() != want {
		t.Fatalf("got %+v, want %+v", child.Outcome(), want)
	}
}

func TestFindSearchesAsExecvpDoes(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.MkdirAll("first/both", 0o755))
	check(t, os.Mkdir("second", 0o755))
	for path, mode := range map[string]os.FileMode{"first/tool": 0o644, "second/tool": 0o755, "second/both": 0o755, "first/data": 0o644, "here": 0o755} {
		check(t, os.WriteFile(path, nil, mode))
	}
	t.Setenv("PATH", "first:second:")
	for name, want := range map[string]string{"tool": "second/tool", "both": "second/both", "here": "./here", "second/tool": "second/tool"} {
		if got, err := Find(name); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %s", name, got, err, want)
		}
	}
	for name, missing := range map[string]bool{"absent": true, "": true, "first/absent": true, "data": false, "./first": false} {
		_, err := Start([]string{name}, os.Stdout, os.Stderr)
		var failure *StartError
		if !errors.As(err, &failure) || failure.Missing() != missing {
			t.Errorf("%q: got %v", name, err)
		}
	}
	check(t, os.Unsetenv("PATH"))
	if got, err := Find("sh"); filepath.Base(got) != "sh" {
		t.Errorf("without PATH: got %q, %v", got, err)
	}
}

func TestOutcomeTellsASignalFromItsExitCode(t *testing.T) {
	wantOutcome(t, startShell(t, "echo; exit 137"), Outcome{Code: 137})
	wantOutcome(t, startShell(t, "echo; kill -KILL $$"), Outcome{Code: 137, Signal: unix.SIGKILL})
}

func TestEndGoesOnlyAsFarAsItMust(t *testing.T) {
	finishing := startShell(t, "echo; sleep 0.05; exit 3")
	finishing.End(patience, 0)
	wantOutcome(t, finishing, Outcome{Code: 3})

	stopped := startShell(t, "echo; exec sleep 1000")
	stopped.Signal(unix.SIGSTOP)
	stopped.End(0, patience)
	wantOutcome(t, stopped, Outcome{Code: 143, Signal: unix.SIGTERM})

	stubborn := startShell(t, "trap '' TERM; echo; exec sleep 1000")
	stubborn.End(0, time.Millisecond)
	wantOutcome(t, stubborn, Outcome{Code: 137, Signal: unix.SIGKILL})
}

func TestTreeListsTheCommandFirstAndIsKilledWhole(t *testing.T) {
	// As in Run, orphans must stay our descendants.
	check(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	family := tree{Child: startShell(t, "(sleep 1000 &); sleep 1000 & echo; wait")}
	if pids := family.pids(); len(pids) != 3 || slices.Index(pids, family.PID) != 0 {
		t.Errorf("got %v, want three with %d first", pids, family.PID)
	}
	if left := family.killAt(time.Now()); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}
