package bash_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestNoArgsLeavesOutTheCommand(t *testing.T) {
	s := stopAt(t, tb.Tool(t, "bash"), asFile, "builtin_call")
	saved := filepath.Join(t.TempDir(), "dump.json")
	tb.Run(t, "--no-lines", "--format", "json", "--output", saved, s.shell).OK(t)
	for _, args := range [][]string{{s.shell}, {"report", saved}} {
		tb.WantText(t, tb.Run(t, args...).OK(t), "runs: "+blockCommand+"\n", " in block (bash) at places.sh:")
	}
	for _, format := range []string{"text", "json", "folded", "html"} {
		for _, args := range [][]string{{"--no-args", "--format", format, s.shell}, {"report", "--no-args", "--format", format, saved}} {
			text := tb.Run(t, args...).OK(t)
			if strings.Contains(text, "read -r") || strings.Contains(text, secret) {
				t.Errorf("%q shows the command:\n%s", args, text)
			}
			if format != "html" {
				tb.WantText(t, text, "builtin_call")
			}
		}
	}
}

// On standard input there is no script to compare bash's text with.
func TestWhatEvalRanIsNotShownAfterItHasEnded(t *testing.T) {
	tb.EachBash(t, func(t *testing.T, bash string) {
		fifo := filepath.Join(t.TempDir(), "fifo")
		tb.Check(t, syscall.Mkfifo(fifo, 0o600))
		cmd := exec.Command(bash)
		cmd.Env = append(cmd.Environ(), "FIFO="+fifo, "TOKEN=<"+secret+">")
		shell := tb.Launch(t, cmd)
		shell.Send(`eval "echo ready; : '$TOKEN'"; { :; } <"$FIFO"`)
		shell.Expect("ready")
		tb.AwaitAsleep(t, shell.PID, 0)
		thread := tb.Dump(t, "--no-lines", shell.ID()).Threads[0]
		if len(callers(thread.Frames)) != 1 || thread.Command != "" {
			t.Errorf("got the frames %q and the command %q, want one frame and no command", callers(thread.Frames), thread.Command)
		}
	})
}

func TestACoreHasTheFramesAndTheCommand(t *testing.T) {
	s := stopAt(t, tb.Tool(t, "bash"), asFile, "error_trap")
	core := tb.Gcore(t, s.Program)
	p := tb.Parse(t, tb.Run(t, "core", "--no-lines", "--format", "json", core).OK(t)).Processes[0]
	s.wantCallers(t, p)
	if got := p.Threads[0].Command; got != commands["error_trap"] {
		t.Errorf("got the command %q", got)
	}
	tb.WantText(t, p.Threads[0].Note, "trap on ERR")
}

func wantOnlyNative(t *testing.T, p *stack.Process, note string) {
	t.Helper()
	thread := p.Threads[0]
	if len(callers(thread.Frames)) > 0 || thread.Command != "" || thread.End != stack.Complete {
		t.Errorf("want a whole native stack, got %+v", thread)
	}
	if got := strings.Join(p.Notes, "\n"); got != note {
		t.Errorf("got the notes %q, want %q", got, note)
	}
}

const waitForInput = "f() { echo ready; read -r line; }; f; :"

func TestNativeLeavesOutTheScript(t *testing.T) {
	shell := tb.StartAsleep(t, tb.Tool(t, "bash"), "-c", waitForInput)
	wantOnlyNative(t, tb.Dump(t, "--no-lines", "--native", shell.ID()), "")
}

func TestDashKeepsItsNativeFrames(t *testing.T) {
	shell := tb.StartAsleep(t, tb.Tool(t, "dash"), "-c", waitForInput)
	wantOnlyNative(t, tb.Dump(t, "--no-lines", shell.ID()), "")
}

func TestAScriptWithoutFuncnameGetsANote(t *testing.T) {
	shell := tb.StartAsleep(t, tb.Tool(t, "bash"), "-c", "unset FUNCNAME; "+waitForInput)
	wantOnlyNative(t, tb.Dump(t, "--no-lines", shell.ID()), "the script has unset FUNCNAME, so only native frames are shown")
}

func TestAnUnknownVersionGetsANote(t *testing.T) {
	bash := tb.Tool(t, "bash")
	version := tb.Output(t, bash, "-c", `printf %s "${BASH_VERSINFO[0]}.${BASH_VERSINFO[1]}"`)
	program, err := os.ReadFile(bash)
	tb.Check(t, err)
	// The copy's name also shows that bash is not recognised by its file's.
	future := filepath.Join(tb.TempDir(t), "future")
	changed := filepath.Join(tb.TempDir(t), "changed")
	tb.Check(t, os.WriteFile(changed, bytes.ReplaceAll(program, []byte(strings.TrimSpace(version)+"\x00"), []byte("9.9\x00")), 0o600))
	// A file that this process has written may still be open in a child that another test forks.
	tb.Output(t, "install", changed, future)

	shell := tb.StartAsleep(t, future, "-c", waitForInput)
	wantOnlyNative(t, tb.Dump(t, "--no-lines", shell.ID()), `this is bash "9.9", and gostack reads 4.4 to 5.3, so only native frames are shown`)
}
