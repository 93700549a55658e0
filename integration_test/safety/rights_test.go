package safety_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

func TestSetUIDProgramsKeepTheirRightsUnderAProfile(t *testing.T) {
	tb.NeedRoot(t)
	launcher := tb.Compile(t, "gcc", "launcher.c", "-O2")
	// The copy belongs to a user who owns nothing, and only nobody's group can run it.
	setUID := filepath.Join(tb.TempDir(t), "setuid")
	tb.Output(t, "cp", launcher, setUID)
	tb.Check(t, os.Chown(setUID, 65533, int(tb.Nobody.Gid)))
	tb.Check(t, os.Chmod(setUID, 0o750|os.ModeSetuid))
	if !strings.Contains(tb.Finish(t, fixtures.Unprivileged(t, launcher, setUID, "2")).OK(t), "lacking 0") {
		tb.Unsupported(t, "set-uid programs in "+tb.Dir)
	}
	r := tb.Finish(t, fixtures.Unprivileged(t, tb.Gostack(t), "profile", "--engine", "ptrace", "--tree", "--rate", "999", "-o", os.DevNull, "--", launcher, setUID, "400"))
	tb.WantText(t, r.OK(t)+r.Stderr, "lacking 0\n", "might be starting a set-uid program")
}

func TestOrdinaryUserGetsTheStackOfANewBusyProcess(t *testing.T) {
	target := tb.Launch(t, fixtures.Unprivileged(t, tb.Tool(t, "sh"), "-c", "echo ready; while :; do :; done"))
	target.Expect("ready")
	dump := tb.Parse(t, tb.Finish(t, fixtures.Unprivileged(t, tb.Gostack(t), "-f", "json", "--no-lines", target.ID())).OK(t))
	if thread := dump.Processes[0].Threads[0]; len(thread.Frames) == 0 {
		t.Fatalf("got %+v", thread)
	}
}
