package bash_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// secret is the value of a variable in places.sh.
const secret = "hunter2"

// A form is a way to give bash a script.
type form string

const (
	asFile   form = "file"
	asString form = "-c"
	asInput  form = "stdin"
)

// A stopped is a shell that stands at a place in places.sh.
type stopped struct {
	*tb.Program
	// shell is the process at the place, which may be a subshell.
	shell string
	// callers is what bash says of its stack, as "LINE FUNCTION FILE".
	callers []string
}

func stopAt(t *testing.T, bash string, how form, place string) stopped {
	t.Helper()
	text, err := os.ReadFile(tb.Fixture("bash/places.sh"))
	tb.Check(t, err)
	fifo := filepath.Join(t.TempDir(), "fifo")
	tb.Check(t, syscall.Mkfifo(fifo, 0o600))

	args := map[form][]string{asFile: {"places.sh"}, asString: {"-c", string(text)}}
	cmd := exec.Command(bash, args[how]...)
	cmd.Dir = tb.Fixture("bash")
	// A function that our own caller has exported would cost a trap's child its text.
	inherited := slices.DeleteFunc(cmd.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "BASH_FUNC_") })
	cmd.Env = append(inherited, "PLACE="+place, "FIFO="+fifo, "LIBRARY="+tb.Fixture("bash/library.sh"), "LC_ALL=C.UTF-8")
	s := stopped{Program: tb.Launch(t, cmd)}
	if how == asInput {
		s.Send(string(text))
	}
	for {
		line := s.Next()
		if pid, ready := strings.CutPrefix(line, "ready "); ready {
			s.shell = pid
			break
		}
		if strings.HasSuffix(line, " main") && strings.Count(line, " ") == 1 {
			line += " " + string(how)
		}
		s.callers = append(s.callers, line)
	}
	pid, err := strconv.Atoi(s.shell)
	tb.Check(t, err)
	tb.AwaitAsleep(t, pid, 0)
	return s
}

// callers writes the frames of bash as its builtin caller does.
func callers(frames []stack.Frame) []string {
	var lines []string
	for _, f := range frames {
		if f.Language == "bash" {
			lines = append(lines, fmt.Sprintf("%d %s %s", f.Line, f.Function, f.File))
		}
	}
	return lines
}

func (s stopped) wantCallers(t *testing.T, p *stack.Process) {
	t.Helper()
	if got := callers(p.Threads[0].Frames); len(got) == 0 || !slices.Equal(got, s.callers) {
		t.Errorf("got the frames %q, and caller says %q; notes: %q %q", got, s.callers, p.Notes, p.Threads[0].Note)
	}
}

const blockCommand = `read -r -u 9 "$secret"`

// commands has the command at each place, in the layout that bash gives it.
var commands = map[string]string{
	"top":                  "sleep 1000",
	"builtin_call":         blockCommand,
	"child":                "sleep 1000 2>&1 1>&2 0<&9",
	"pipeline":             `sleep 1000 2>&1 | grep "$secret" > /dev/null`,
	"subshell":             blockCommand,
	"subshell_parent":      "( sleep 1000; : )",
	"pipeline_part":        blockCommand,
	"background":           blockCommand,
	"background_parent":    "wait",
	"continued":            "sleep 1000 1",
	"loop_in_pipeline":     "read -r",
	"inline_substitution":  "read -r -u 9 _",
	"substitution":         blockCommand,
	"substitution_parent":  "value=$(sleep 1000)",
	"process_substitution": blockCommand,
	"loop_list":            "",
	"loop_input":           "read -r -u 9",
	"condition":            "[[ -n $(sleep 1000) ]]",
	"fifo":                 `read -r _ < "$FIFO"`,
	"sourced_fifo":         `source "$FIFO"`,
	"sourced":              blockCommand,
	"library":              "read -r -u 9 -p größe",
	"signal_trap":          blockCommand,
	"error_trap":           "sleep 1000 2>&1 1>&2 0<&9",
	"exit_trap":            blockCommand,
	"in_trap":              "read -r -u 9 _",
	"evaluated":            "eval ...",
	"made_by_eval":         "read -r -u 9 ...",
	"aliased":              "",
	"recursion":            blockCommand,
	"elsewhere":            blockCommand,
}

func TestFramesAreThoseOfCallerAndCommandsThoseOfTheScript(t *testing.T) {
	tb.EachBash(t, func(t *testing.T, bash string) {
		for place, command := range commands {
			t.Run(place, func(t *testing.T) {
				s := stopAt(t, bash, asFile, place)
				p := tb.Dump(t, "--no-lines", s.shell)
				if place == "subshell_parent" && strings.Contains(t.Name(), "/4.4/") {
					tb.WantText(t, p.Threads[0].Note, "records no line for a subshell")
				} else {
					s.wantCallers(t, p)
				}
				if got := p.Threads[0].Command; got != command {
					t.Errorf("got the command %q, want %q", got, command)
				}
			})
		}
	})
}

func TestAScriptNeedNotBeAFile(t *testing.T) {
	tests := []struct {
		how            form
		place, command string
	}{
		{asString, "top", commands["top"]},
		{asString, "child", commands["child"]},
		{asString, "sourced", blockCommand},
		{asString, "made_by_eval", commands["made_by_eval"]},
		{asInput, "top", commands["top"]},
		{asInput, "library", commands["library"]},
		// There is no text left by which to tell this function from one that is written out.
		{asInput, "made_by_eval", ""},
	}
	tb.EachBash(t, func(t *testing.T, bash string) {
		for _, test := range tests {
			t.Run(string(test.how)+" "+test.place, func(t *testing.T) {
				s := stopAt(t, bash, test.how, test.place)
				p := tb.Dump(t, "--no-lines", s.shell)
				s.wantCallers(t, p)
				if got := p.Threads[0].Command; got != test.command {
					t.Errorf("got the command %q, want %q", got, test.command)
				}
			})
		}
	})
}

func TestEachCallStandsAmongTheNativeFramesThatRunIt(t *testing.T) {
	tb.EachBash(t, func(t *testing.T, bash string) {
		s := stopAt(t, bash, asFile, "sourced")
		// These native functions are exported, and so have names in a stripped bash too.
		want := []string{"block", "parse_and_execute", "source", "source_file", "sourced", "reader_loop", "main", "main"}
		var got []string
		for _, f := range tb.Dump(t, "--no-lines", s.shell).Threads[0].Frames {
			if slices.Contains(want, f.Function) {
				got = append(got, f.Function)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestFramesOutlastANativeWalkThatBreaksOff(t *testing.T) {
	s := stopAt(t, tb.Tool(t, "bash"), asFile, "child")
	s.wantCallers(t, tb.Dump(t, "--no-lines", "--unwind", "fp", s.shell))
}

func TestDepthKeepsTheInnermostCalls(t *testing.T) {
	s := stopAt(t, tb.Tool(t, "bash"), asFile, "recursion")
	got := callers(tb.Dump(t, "--no-lines", "--depth", "30", s.shell).Threads[0].Frames)
	if len(got) < 2 || len(got) >= len(s.callers) || !slices.Equal(got, s.callers[:len(got)]) {
		t.Errorf("got %q, want the first few of %q", got, s.callers)
	}
}

func TestATrapIsNamed(t *testing.T) {
	for place, want := range map[string]string{"signal_trap": "SIGUSR1", "error_trap": "ERR", "exit_trap": "EXIT"} {
		s := stopAt(t, tb.Tool(t, "bash"), asFile, place)
		tb.WantText(t, tb.Run(t, "--no-lines", s.shell).OK(t), "in the trap on "+want)
	}
}
