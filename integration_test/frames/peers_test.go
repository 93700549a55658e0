package frames_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func python(t *testing.T) *tb.Program {
	t.Helper()
	return tb.StartAsleep(t, tb.Tool(t, "/usr/bin/python3"), "-c", `
import queue, select, threading, time
for wait in (lambda: time.sleep(1000), queue.Queue().get, lambda: select.select([], [], [])):
    threading.Thread(target=wait).start()
print("ready", flush=True)
threading.Event().wait()`)
}

var realPrograms = map[string]func(*testing.T) *tb.Program{
	"redis-server": func(t *testing.T) *tb.Program { server, _ := tb.Redis(t); return server },
	"python3":      python,
	"mariadbd":     func(t *testing.T) *tb.Program { return tb.MariaDB(t, 3) },
	"node":         func(t *testing.T) *tb.Program { return tb.Node(t) },
	"rust": func(t *testing.T) *tb.Program {
		return tb.StartAsleep(t, tb.Compile(t, "rustc", "workers.rs", "-O", "-g"))
	},
	"c++": func(t *testing.T) *tb.Program {
		return tb.StartAsleep(t, tb.Compile(t, "g++", "bank.cc", "-O2", "-gdwarf-5"))
	},
}

// steadyPair dumps a server with gostack and with eu-stack while nothing in
// it moves: its timers may wake a thread at any time.
func steadyPair(t *testing.T, target *tb.Program, ours, theirs []string) (p *stack.Process, peer map[int][]stack.Frame) {
	t.Helper()
	tb.NeedRoot(t)
	tb.Eventually(t, "the stacks stand still", func() bool {
		before := fixtures.EuStack(t, append(theirs, "-p", target.ID())...)
		tb.AwaitAsleep(t, target.PID, 0)
		p = tb.Dump(t, append(ours, "--native", target.ID())...)
		peer = fixtures.EuStack(t, append(theirs, "-p", target.ID())...)
		return len(peer) == len(p.Threads) && !slices.ContainsFunc(p.Threads, func(thread *stack.Thread) bool {
			return thread.State != "sleeping" || !slices.Equal(before[thread.TID], peer[thread.TID])
		})
	})
	return p, peer
}

func TestAddressesEqualEuStacks(t *testing.T) {
	for _, name := range []string{"redis-server", "python3"} {
		t.Run(name, func(t *testing.T) {
			p, peer := steadyPair(t, realPrograms[name](t), []string{"--no-lines"}, nil)
			for _, thread := range p.Threads {
				if got, want := fixtures.Addresses(thread.Frames), fixtures.Addresses(peer[thread.TID]); !slices.Equal(got, want) || thread.End != stack.Complete {
					t.Errorf("thread %q: %v, ending %s; eu-stack has %v", thread.Name, got, thread.End, want)
				}
			}
		})
	}
}

func TestNamesAndLinesAgreeWithEuStack(t *testing.T) {
	if matches, _ := filepath.Glob("/usr/lib/debug/.build-id/*"); len(matches) == 0 {
		tb.Missing(t, "libc6-dbg")
	}
	for name, start := range realPrograms {
		t.Run(name, func(t *testing.T) {
			p, peer := steadyPair(t, start(t), nil, []string{"-s", "-i"})
			var c comparison
			for _, thread := range p.Threads {
				c.add(t, p, byAddress(thread.Frames), byAddress(peer[thread.TID]))
			}
			t.Logf("%d frames, %d positions, %d settled our way by gdb, %d differ", c.frames, c.positions, c.settled, len(c.differences))
			if c.positions == 0 || len(c.differences)*100 > c.positions {
				t.Errorf("of %d positions these differ:\n%s", c.positions, strings.Join(c.differences, "\n"))
			}
		})
	}
}

// byAddress puts each frame together with those inlined into it.
func byAddress(frames []stack.Frame) (groups [][]stack.Frame) {
	for i, f := range frames {
		if i == 0 || f.PC != frames[i-1].PC {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], f)
	}
	return groups
}

type comparison struct {
	frames, positions, settled int
	differences                []string
}

func (c *comparison) add(t *testing.T, p *stack.Process, ours, theirs [][]stack.Frame) {
	t.Helper()
	for i, group := range theirs {
		// It shows a function twice if the compiler split it and inlined the part again.
		if last := len(group) - 1; last > 0 && group[last].Function == group[last-1].Function {
			group = group[:last]
		}
		if i >= len(ours) || ours[i][0].PC != group[0].PC || len(ours[i]) < len(group) {
			t.Fatalf("eu-stack has %+v, which is not in %+v", group, ours)
		}
		// It misses the inlined calls of some programs, and then has the innermost position.
		for depth, peer := range group {
			our := ours[i][depth]
			c.frames++
			if peer.Function != "" && our.Function == "" {
				t.Errorf("%v in %s has no name; eu-stack calls it %s", our.PC, our.Module, peer.Function)
			}
			if peer.Line == 0 {
				continue
			}
			c.positions++
			switch {
			case our.Line == peer.Line && filepath.Base(our.File) == filepath.Base(peer.File):
			case depth == 0 && gdbLine(t, p, our) == our.Line:
				c.settled++
			default:
				c.differences = append(c.differences, fmt.Sprintf("%s: %s:%d, not %s:%d", our.Function, our.File, our.Line, peer.File, peer.Line))
			}
		}
	}
}

// gdbLine returns gdb's line for a frame, or 0 if it has none.
func gdbLine(t *testing.T, p *stack.Process, f stack.Frame) (line int) {
	t.Helper()
	if !f.Exact {
		f.PC--
	}
	answer := tb.Output(t, "gdb", "-batch", "-nx", "-p", strconv.Itoa(p.PID), "-ex", "info line *"+f.PC.String())
	if _, rest, found := strings.Cut(answer, "\nLine "); found {
		_, _ = fmt.Sscan(rest, &line)
	} else {
		tb.WantText(t, answer, "No line number information")
	}
	return line
}

func TestRustNamesAreDemangled(t *testing.T) {
	t.Parallel()
	target := realPrograms["rust"](t)
	frames := tb.Thread(t, tb.Dump(t, target.ID()), "receiver").Frames
	fixtures.WantLine(t, frames, "workers::Inbox::wait", "workers.rs", "// in wait")
	tb.WantText(t, strings.Join(tb.Functions(frames), " "), "::__rust_begin_short_backtrace")
}

func TestPtPmpAggregatesOurText(t *testing.T) {
	t.Parallel()
	target := tb.StartAsleep(t, tb.Compile(t, "gcc", "crowd.c", "-O2", "-g"), "7", "2")
	saved := filepath.Join(tb.TempDir(t), "dump.txt")
	tb.Check(t, os.WriteFile(saved, []byte(tb.Run(t, target.ID()).OK(t)), 0o644))
	summary := tb.Output(t, "pt-pmp", saved)
	if !regexp.MustCompile(`(?m)^ +7 \S*pause\S*,(descend\(crowd.c:\d+\),){3}sleeper\(`).MatchString(summary) ||
		!regexp.MustCompile(`(?m)^ +1 .*fgets.*,main\(crowd.c:\d+\),`).MatchString(summary) {
		t.Fatalf("pt-pmp printed:\n%s", summary)
	}
}
