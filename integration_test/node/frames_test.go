package node_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// A site is a frame of V8's own trace, as calls.js prints it.
type site struct {
	Function, File string
	Line           int
}

// sitesOf words frames as V8's trace does.
func sitesOf(frames []stack.Frame) []site {
	var sites []site
	for _, f := range tb.JavaScript(frames) {
		name := strings.TrimSuffix(strings.TrimPrefix(f.Function, stack.Anonymous), stack.BuiltinSuffix)
		sites = append(sites, site{name, f.File, f.Line})
	}
	return sites
}

// startCalls starts calls.js, and returns it with the frames that it is to show.
func startCalls(t *testing.T, node string, flags []string, args ...string) (*tb.Program, []site) {
	t.Helper()
	cmd := exec.Command(node, slices.Concat([]string{"--allow-natives-syntax"}, flags, []string{tb.Fixture("node/calls.js")}, args)...)
	cmd.Dir = tb.TempDir(t)
	p := tb.Launch(t, cmd)
	var want []site
	tb.Check(t, json.Unmarshal([]byte(p.Next()), &want))
	tb.AwaitAsleep(t, p.PID, 0)
	return p, append([]site{{Function: "wait"}}, want...)
}

// mainThread is not the first if ids have wrapped around.
func mainThread(p *stack.Process) *stack.Thread {
	return p.Threads[slices.IndexFunc(p.Threads, func(t *stack.Thread) bool { return t.TID == p.PID })]
}

func wantSites(t *testing.T, p *stack.Process, want []site) {
	t.Helper()
	main := mainThread(p)
	if got := sitesOf(main.Frames); !slices.Equal(got, want) || main.End != stack.Complete || main.Note != "" || len(p.Notes) > 0 {
		t.Fatalf("it ends %s (%s %q) with\n%v\nand V8 has\n%v", main.End, main.Note, p.Notes, got, want)
	}
}

// tierOf tells the tier of calls.js's chain by its native frames.
func tierOf(frames []stack.Frame) string {
	calls := tb.JavaScript(frames)
	switch i := slices.IndexFunc(calls, func(f stack.Frame) bool { return f.Function == "descend" }); {
	case calls[i].Module != "":
		return "interpreted"
	case slices.ContainsFunc(calls, func(f stack.Frame) bool { return f.Inlined }):
		return "inlined"
	}
	return "compiled"
}

// hasMaglev is false for Node 20, and for most builds of 22.
func hasMaglev(t *testing.T, node string) bool {
	t.Helper()
	return strings.TrimSpace(tb.Output(t, node, "-p", "process.config.variables.v8_enable_maglev")) == "1"
}

func TestFramesEqualV8sOwnTraceInEveryTier(t *testing.T) {
	tb.EachNode(t, func(t *testing.T, node string) {
		maglev := hasMaglev(t, node)
		for _, c := range []struct{ flags, args, tier string }{
			{"--no-sparkplug --no-opt --no-maglev", "ignition", "interpreted"},
			{"--no-sparkplug --no-opt --no-maglev --interpreted-frames-native-stack --log-code", "ignition", "compiled"},
			{"--no-opt --no-maglev", "sparkplug", "compiled"},
			{"--no-opt --no-maglev --no-short-builtin-calls", "sparkplug", "compiled"},
			{"--maglev", "maglev", "inlined"},
			{"--maglev", "maglev abandoned", "inlined"},
			{"", "turbofan", "inlined"},
			{"", "turbofan abandoned", "inlined"},
		} {
			if c.flags == "--maglev" && !maglev {
				continue
			}
			t.Run(c.args+" "+c.flags, func(t *testing.T) {
				p, want := startCalls(t, node, strings.Fields(c.flags), strings.Fields(c.args)...)
				r := tb.Run(t, "--format", "json", "--no-lines", p.ID())
				dump := tb.Parse(t, r.OK(t)).Processes[0]
				wantSites(t, dump, want)
				if tier := tierOf(mainThread(dump).Frames); tier != c.tier || strings.Contains(r.Stderr, "generated code") {
					t.Fatalf("the chain is %s, and should be %s: %s", tier, c.tier, r.Stderr)
				}
			})
		}
	})
}

func TestCoverageLeavesTheFramesAsTheyAre(t *testing.T) {
	t.Setenv("NODE_V8_COVERAGE", tb.TempDir(t))
	for _, version := range tb.NodeVersions() {
		p, want := startCalls(t, tb.NodeOf(t, version), nil, "ignition")
		wantSites(t, tb.Dump(t, "--no-lines", p.ID()), want)
	}
}

func TestACoreHasTheSameFrames(t *testing.T) {
	tb.EachNode(t, func(t *testing.T, node string) {
		p, want := startCalls(t, node, nil, "turbofan")
		r := tb.Run(t, "core", "--format", "json", "--no-lines", tb.KernelCore(t, p))
		wantSites(t, tb.Parse(t, r.OK(t)).Processes[0], want)
	})
}

func TestEachScriptHasItsOwnNameAndLines(t *testing.T) {
	tb.EachNode(t, func(t *testing.T, node string) {
		module := tb.Fixture("node/scripts.mjs")
		frames := tb.JavaScript(mainThread(tb.Dump(t, "--no-lines", tb.StartAsleep(t, node, module).ID())).Frames)
		want := []site{
			{"wait", "", 0}, {"rest", module, tb.Line(t, "node/scripts.mjs", "REST")},
			{"returns", "returns.js", 4}, {"separators", "separators.js", 3}, {"offset", "offset.js", 102}, {"far", "far.js", 100001},
			{"evaluated", "<eval>", 2}, {"named", "webpack://app/named.js", 1}, {"library", "/app/node_modules/left/index.js", 1},
			{"<instance_members_initializer>", "classes.js", 2}, {"Mixed", "classes.js", 2},
			{"<instance_members_initializer>", "classes.js", 3}, {"Plain", "classes.js", 3},
			{"<static_initializer>", "classes.js", 4}, {"<static_initializer>", "classes.js", 4}, {"classes", "classes.js", 3},
		}
		if got := sitesOf(frames); len(got) < len(want) || !slices.Equal(got[:len(want)], want) {
			t.Fatalf("got %v\nwant %v", got, want)
		}
		for _, f := range frames {
			foreign := f.File == "" || f.File == "<eval>" || f.Function == "library" || strings.HasPrefix(f.File, "node:")
			if f.Own == foreign {
				t.Errorf("%s of %q has own=%v", f.Function, f.File, f.Own)
			}
		}
	})
}

// inOrder fails the test unless frames have functions with some words in them, innermost first.
func inOrder(t *testing.T, thread *stack.Thread, words ...string) {
	t.Helper()
	rest := thread.Frames
	for _, word := range words {
		i := slices.IndexFunc(rest, func(f stack.Frame) bool { return strings.Contains(f.Function, word) && !f.Guessed })
		if i < 0 || thread.End != stack.Complete {
			t.Fatalf("want %q in order in %q, which ends %s", words, tb.Functions(thread.Frames), thread.End)
		}
		rest = rest[i+1:]
	}
}

func TestAnAddonStandsBetweenItsCallerAndItsCallback(t *testing.T) {
	tb.EachNode(t, func(t *testing.T, node string) {
		addon := tb.Compile(t, "gcc", "node/addon.c", "-O2", "-g", "-shared", "-fPIC")
		p := tb.StartAsleep(t, node, tb.Fixture("node/foreign.js"), addon)
		main := mainThread(tb.Dump(t, p.ID()))
		inOrder(t, main, "inside", "napi_call_function", "call_back", "throughAddon", "node::Start")
		for _, f := range main.Frames {
			if own := f.Function == "call_back" || strings.HasSuffix(f.File, "foreign.js"); f.Own != own {
				t.Errorf("%s of %s has own=%v", f.Function, cmp.Or(f.File, f.Module), f.Own)
			}
		}
		if text := tb.Run(t, "--native", "--no-lines", p.ID()).OK(t); strings.Contains(text, "javascript") || !strings.Contains(text, "call_back") {
			t.Fatalf("--native gives:\n%s", text)
		}
	})
}

func TestAPerfMapNamesWebAssembly(t *testing.T) {
	tb.EachNode(t, func(t *testing.T, node string) {
		r := tb.Run(t, "--format", "json", "--no-lines", tb.StartAsleep(t, node, tb.Fixture("node/foreign.js")).ID())
		main := mainThread(tb.Parse(t, r.OK(t)).Processes[0])
		inOrder(t, main, "inside", "throughWebAssembly", "node::Start")
		tb.WantText(t, r.Stderr, "WebAssembly under --perf-basic-prof")
		if main.Note != "" {
			t.Fatal(main.Note)
		}

		// StartDumpable gives it a directory for the log that the flag also writes.
		mapped := tb.StartDumpable(t, node, "--perf-basic-prof", tb.Fixture("node/foreign.js"))
		t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/perf-%d.map", mapped.PID)) })
		inOrder(t, mainThread(tb.Dump(t, "--no-lines", mapped.ID())), "inside", "relay", "throughWebAssembly", "node::Start")
	})
}
