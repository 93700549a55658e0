package integration_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

const stripped = "-ldflags=-s -w"

var goroutineHeader = regexp.MustCompile(`^goroutine (\d+) \[([^,\]]+)(?:, \d+ minutes)?(, locked to thread)?\](?: \{.*\})?:$`)

// hidden matches the functions that the runtime may leave out of its traceback.
func hidden(function string) bool {
	return strings.HasPrefix(function, "runtime.") || function == "panic"
}

// ownTraceback returns each goroutine but the main one as the runtime tells it,
// or nil if some are not parked yet.
func ownTraceback(target *tb.Program) map[uint64][]string {
	target.Send("")
	all, id, settled := map[uint64][]string{}, uint64(0), true
	for line := target.Next(); line != "end of traceback"; line = target.Next() {
		if m := goroutineHeader.FindStringSubmatch(line); m != nil {
			id, _ = strconv.ParseUint(m[1], 10, 64)
			all[id], settled = []string{m[2] + m[3]}, settled && (id == 1 || !strings.HasPrefix(m[2], "runn"))
		} else if line != "" {
			function, _, _ := strings.Cut(line, " in goroutine ")
			if strings.HasSuffix(function, ")") {
				function = function[:strings.LastIndex(function, "(")]
			}
			if position := strings.Fields(target.Next())[0]; !hidden(function) {
				all[id] = append(all[id], function+" "+position)
			}
		}
	}
	if delete(all, 1); !settled {
		return nil
	}
	return all
}

// ourTraceback puts a dump in the same terms.
func ourTraceback(t *testing.T, p *stack.Process) map[uint64][]string {
	t.Helper()
	all := map[uint64][]string{}
	for _, g := range p.Goroutines {
		if g.Runtime || g.IDs[0] == 1 {
			continue
		}
		lines := []string{g.State + map[bool]string{true: ", locked to thread"}[g.Locked]}
		for _, f := range g.Frames {
			if !hidden(f.Function) {
				lines = append(lines, fmt.Sprintf("%s %s:%d", f.Function, f.File, f.Line))
			}
		}
		if g.End != stack.Complete {
			lines = append(lines, "ends "+string(g.End))
		}
		for _, id := range g.IDs {
			all[id] = append(lines[:len(lines):len(lines)], fmt.Sprintf("created by %s %s:%d", g.CreatedBy.Function, g.CreatedBy.File, g.CreatedBy.Line))
		}
	}
	return all
}

func wantRuntimesOwnTraceback(t *testing.T, program string, flags ...string) {
	t.Helper()
	target := tb.Start(t, program, "4")
	var p *stack.Process
	var want map[uint64][]string
	tb.Eventually(t, "the goroutines stand still", func() bool {
		want = ownTraceback(target)
		tb.AwaitAsleep(t, target.PID, 0)
		p = tb.Dump(t, append(flags, target.ID())...)
		return want != nil && maps.EqualFunc(want, ownTraceback(target), slices.Equal)
	})
	got := ourTraceback(t, p)
	for id := range want {
		if !slices.Equal(got[id], want[id]) {
			t.Errorf("goroutine %d:\n%s\nbut the runtime says:\n%s", id, strings.Join(got[id], "\n"), strings.Join(want[id], "\n"))
		}
	}
	if len(got) != len(want) || len(want) != 22 {
		t.Errorf("got %d goroutines, and the runtime has %d", len(got), len(want))
	}
	g := goroutineIn(t, p, "main.labelled")
	if len(g.IDs) != 3 || !maps.Equal(g.Labels, map[string]string{"tenant": "acme"}) || len(g.MoreLabels) != 3 || g.MoreLabels[0].Labels["request"] == "" {
		t.Errorf("got labels %v and %v", g.Labels, g.MoreLabels)
	}
	for _, thread := range p.Threads {
		if thread.End != stack.Complete && thread.Capture != stack.CaptureNone {
			t.Errorf("thread %d ends %s after %q", thread.Number, thread.End, tb.Functions(thread.Frames))
		}
	}
}

func goroutineIn(t *testing.T, p *stack.Process, chain ...string) *stack.Goroutine {
	t.Helper()
	var all [][]string
	for _, g := range p.Goroutines {
		if all = append(all, tb.Functions(g.Frames)); tb.HasChain(g.Frames, chain...) {
			return g
		}
	}
	t.Fatalf("no goroutine has %q: %q %q", chain, all, p.Notes)
	return nil
}

func TestGoroutinesEqualTheRuntimesOwnTraceback(t *testing.T) {
	cgo := []string{"CGO_ENABLED=1"}
	builds := []struct {
		name     string
		releases []tb.GoRelease
		build    tb.GoBuild
	}{
		{"plain", tb.GoReleases, tb.GoBuild{}},
		{"stripped", tb.GoReleases, tb.GoBuild{Args: []string{stripped}}},
		{"386", []tb.GoRelease{tb.CurrentGo, tb.NewestGo}, tb.GoBuild{Env: []string{"GOARCH=386"}, Args: []string{stripped}}},
		{"pie", []tb.GoRelease{tb.CurrentGo, tb.NewestGo}, tb.GoBuild{Args: []string{"-buildmode=pie", stripped}}},
		{"external", []tb.GoRelease{tb.CurrentGo}, tb.GoBuild{Env: cgo, Args: []string{stripped + " -linkmode=external"}}},
		{"external pie", []tb.GoRelease{tb.OldestGo}, tb.GoBuild{Env: cgo, Args: []string{"-buildmode=pie", stripped + " -linkmode=external"}}},
		{
			"external pie with lld", []tb.GoRelease{tb.CurrentGo, tb.NewestGo},
			tb.GoBuild{Env: cgo, Args: []string{"-buildmode=pie", stripped + " -linkmode=external -extldflags=-fuse-ld=lld"}},
		},
	}
	for _, b := range builds {
		for _, release := range b.releases {
			t.Run(string(release)+" "+b.name, func(t *testing.T) {
				t.Parallel()
				if slices.Equal(b.build.Env, cgo) {
					tb.Tool(t, "gcc")
					tb.Tool(t, "ld.lld")
				}
				wantRuntimesOwnTraceback(t, release.Build(t, b.build, "parked"))
			})
		}
	}
	for _, flags := range []string{"--stop=all", "--stop=none", "--symbolizer=delve"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			wantRuntimesOwnTraceback(t, tb.GoBuild{}.Build(t, "parked"), flags)
		})
	}
}

func TestGoroutinesAreGroupedAndTimed(t *testing.T) {
	t.Parallel()
	target := tb.StartAsleep(t, tb.GoBuild{}.Build(t, "parked"), "1000")
	var text string
	// The runtime notes a wait at the second collection that sees it.
	tb.Eventually(t, "the wait shows", func() bool {
		target.Send("gc")
		target.Expect("end of traceback")
		text = tb.Run(t, target.ID()).OK(t)
		return regexp.MustCompile(`\nGoroutines \d+, \d+, \d+ and 997 more \[chan receive, \d+ seconds?( to .*)?\]:\n`).MatchString(text)
	})
	_, goroutines, _ := strings.Cut(text, "\n\nGoroutine")
	groups := strings.Split(goroutines, "\n\n")
	tb.WantText(t, groups[0], "997 more", fmt.Sprintf("created by main.main at %s:%d", tb.Fixture("parked/main.go"), tb.Line(t, "parked/main.go", "// starts worker")))
	tb.WantText(t, groups[len(groups)-1], "created by runtime.")
	tb.WantText(t, text, "labels: tenant=acme", "locked to thread", "; runs goroutine ")
	if all, none := tb.Dump(t, target.ID(), "--goroutines", "all"), tb.Dump(t, target.ID(), "--goroutines", "none"); len(all.Goroutines) < 1018 || len(none.Goroutines) != 0 {
		t.Fatalf("all gave %d goroutines, and none %d", len(all.Goroutines), len(none.Goroutines))
	}
}

func wantRunningGoroutines(t *testing.T, program string, dumps int) {
	t.Helper()
	cmd := exec.Command(program, "busy")
	cmd.Env = []string{"GOMAXPROCS=4"}
	target := tb.Launch(t, cmd)
	target.Expect("ready")
	tb.Eventually(t, "both run", func() bool {
		text := tb.Run(t, target.ID()).OK(t)
		return strings.Contains(text, "main.spinInner") && strings.Contains(text, "time.Now")
	})
	running, inVDSO := 0, 0
	for round := 0; round < dumps || running == 0 || inVDSO == 0; round++ {
		p := tb.Dump(t, stopMode(round), target.ID())
		spinner, watcher := goroutineIn(t, p, "main.spinInner", "main.spinOuter"), goroutineIn(t, p, "main.watchClock")
		if spinner.End != stack.Complete || watcher.End != stack.Complete {
			t.Fatalf("got %+v and %+v", spinner, watcher)
		}
		if i := slices.IndexFunc(p.Threads, func(thread *stack.Thread) bool { return thread.Goroutine == spinner.IDs[0] }); i >= 0 && spinner.State == "running" && p.Threads[i].TID == spinner.TID {
			running++
		}
		if watcher.Frames[0].Module == "[vdso]" || p.Arch == "arm" {
			inVDSO++
		}
	}
}

func TestRunningGoroutinesComeFromTheirThreads(t *testing.T) {
	for _, release := range []tb.GoRelease{tb.OldestGo, tb.CurrentGo, tb.NewestGo} {
		t.Run(string(release), func(t *testing.T) {
			wantRunningGoroutines(t, release.Build(t, tb.GoBuild{Args: []string{stripped}}, "parked"), 15)
		})
	}
	t.Run("386", func(t *testing.T) {
		wantRunningGoroutines(t, tb.GoBuild{Env: []string{"GOARCH=386"}, Args: []string{stripped}}.Build(t, "parked"), 15)
	})
}

// wantGoSignalStack catches a thread in Go's signal handler, where it is
// printing a fatal traceback into a pipe that nobody reads.
func wantGoSignalStack(t *testing.T, program string) {
	t.Helper()
	reader, writer, err := os.Pipe()
	tb.Check(t, err)
	defer func() { _, _ = reader.Close(), writer.Close() }()
	cmd := exec.Command(program, "2000")
	cmd.Stderr = writer
	target := tb.Launch(t, cmd)
	target.Expect("ready")
	tb.AwaitAsleep(t, target.PID, 0)
	tid := goroutineIn(t, tb.Dump(t, target.ID()), "main.inSyscall").TID
	tb.Check(t, syscall.Tgkill(target.PID, tid, syscall.SIGQUIT))
	var thread *stack.Thread
	tb.Eventually(t, "the handler blocks", func() bool {
		thread = tb.Dump(t, "--thread", strconv.Itoa(tid), target.ID()).Threads[0]
		return thread.Wait != nil && thread.Wait.Syscall == "write"
	})
	wantInOrder(t, thread, "runtime.sighandler", "runtime.sigtramp", signalFrame, "syscall.Read", "main.inSyscall")
}

func TestSignalStackLeadsBackToTheGoroutine(t *testing.T) {
	t.Parallel()
	wantGoSignalStack(t, tb.GoBuild{}.Build(t, "parked"))
	wantGoSignalStack(t, tb.GoBuild{Env: []string{"GOARCH=386"}, Args: []string{stripped}}.Build(t, "parked"))
}

func wantCallbacks(t *testing.T, program string) {
	t.Helper()
	p := tb.Dump(t, tb.StartAsleep(t, program).ID())
	whole := func(g *stack.Goroutine) *stack.Thread { return &stack.Thread{Frames: g.Frames, End: g.End} }
	wantInOrder(t, whole(goroutineIn(t, p, "main.goPark")), "main.goPark", "c_inner", "main.goMiddle", "c_outer", "main.goOuter")
	wantInOrder(t, tb.Thread(t, p, "foreign"), "c_inner", "main.goMiddle", "c_thread")
	for _, thread := range p.Threads {
		if tb.HasChain(thread.Frames, "c_outer") {
			wantInOrder(t, thread, "pause", "c_inner", "main.goMiddle", "c_outer", "main.goOuter")
			g := p.Goroutines[slices.IndexFunc(p.Goroutines, func(g *stack.Goroutine) bool { return g.IDs[0] == thread.Goroutine })]
			wantInOrder(t, whole(g), "pause", "c_inner", "main.goMiddle", "c_outer", "main.goOuter")
			return
		}
	}
	t.Fatal("no thread is in c_outer")
}

func TestGoCGoCIsOneStack(t *testing.T) {
	tb.Tool(t, "gcc")
	for _, release := range tb.GoReleases {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			wantCallbacks(t, release.Build(t, tb.GoBuild{Env: []string{"CGO_ENABLED=1"}}, "callbacks"))
		})
	}
}

func TestGoStuckInExecShowsItsCaller(t *testing.T) {
	t.Parallel()
	// A lease makes the child's execve wait, and so its parent's vfork.
	program := copyFile(t, tb.Tool(t, "true"), filepath.Join(tb.TempDir(t), "leased"))
	holder := tb.Launch(t, exec.Command(tb.Tool(t, "/usr/bin/python3"), "-c", `import fcntl, os, signal, sys
signal.signal(signal.SIGIO, signal.SIG_IGN)
fcntl.fcntl(os.open(sys.argv[1], os.O_RDONLY), fcntl.F_SETLEASE, fcntl.F_WRLCK)
print("ready", flush=True)
input()`, program))
	holder.Expect("ready")
	target := tb.Start(t, tb.GoBuild{}.Build(t, "parked"), "exec", program)
	var p *stack.Process
	i := -1
	tb.Eventually(t, "it waits in vfork", func() bool {
		p = tb.Dump(t, target.ID())
		i = slices.IndexFunc(p.Threads, func(thread *stack.Thread) bool { return tb.HasChain(thread.Frames, "syscall.rawVforkSyscall") })
		return i >= 0 && p.Threads[i].Capture == stack.InPlace
	})
	tb.WantWhole(t, p.Threads[i], "syscall.rawVforkSyscall", "syscall.forkAndExecInChild1", "syscall.forkAndExecInChild", "syscall.forkExec")
}

func TestGoAsASharedLibrary(t *testing.T) {
	t.Parallel()
	program := hard(t)
	shared := tb.GoBuild{Env: []string{"CGO_ENABLED=1"}, Args: []string{"-buildmode=c-shared", stripped}}.Build(t, "goshared")
	p := tb.Dump(t, tb.StartAsleep(t, program, "library", shared).ID())
	wantLine(t, goroutineIn(t, p, "main.background").Frames, "main.background", "goshared/main.go", "// in background")
	wantInOrder(t, p.Threads[0], "rest", "main.library_entry", "library_entry", "main")
}

func TestGoInAPIDNamespace(t *testing.T) {
	t.Parallel()
	target := inNamespaces(t, `exec "$0"`, tb.GoBuild{}.Build(t, "parked"))
	if g := goroutineIn(t, tb.Dump(t, target.ID()), "main.inSyscall"); tb.States(target.PID)[g.TID] == 0 {
		t.Fatalf("it is on thread %d", g.TID)
	}
}

func TestHungGoTestShowsItsLine(t *testing.T) {
	t.Parallel()
	target := tb.StartAsleep(t, tb.GoBuild{Test: true, Args: []string{stripped}}.Build(t, "hungtest"), "-test.timeout=1h")
	wantLine(t, goroutineIn(t, tb.Dump(t, target.ID()), "hungtest.TestThatHangs").Frames, "hungtest.TestThatHangs", "hungtest/hung_test.go", "// hangs here")
}

func TestStrippedServerShowsItsGoroutines(t *testing.T) {
	t.Parallel()
	tb.NeedRoot(t)
	client, peer := "http://127.0.0.1:"+tb.FreePort(t), "http://127.0.0.1:"+tb.FreePort(t)
	target := tb.Launch(t, exec.Command("sh", "-c", `exec "$@" 2>&1`, "sh", tb.Tool(t, "etcd"), "--data-dir", filepath.Join(tb.TempDir(t), "data"),
		"--listen-client-urls", client, "--advertise-client-urls", client, "--listen-peer-urls", peer,
		"--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
	target.Expect("ready to serve client requests")
	p := tb.Dump(t, target.ID())
	goroutineIn(t, p, "go.etcd.io/etcd/etcdserver.(*EtcdServer).run")
	for _, g := range p.Goroutines {
		if tb.HasChain(g.Frames, "??") && g.State != "running" || g.End != stack.Complete && g.End != stack.NotCaptured {
			t.Errorf("%q ends %s", tb.Functions(g.Frames), g.End)
		}
	}
}

// unrecognised returns a Go program whose runtime we cannot read.
func unrecognised(t *testing.T, build tb.GoBuild) string {
	t.Helper()
	data, err := os.ReadFile(build.Build(t, "parked"))
	tb.Check(t, err)
	path := filepath.Join(tb.TempDir(t), "parked")
	tb.Check(t, os.WriteFile(path+".new", bytes.ReplaceAll(data, []byte("\x0a*runtime.g"), []byte("\x0a*runtime.G")), 0o755))
	return copyFile(t, path+".new", path)
}

func TestUnknownRuntimeFallsBackToDelve(t *testing.T) {
	t.Parallel()
	r := tb.Run(t, "-f", "json", tb.StartAsleep(t, unrecognised(t, tb.GoBuild{}), "7").ID())
	g := goroutineIn(t, tb.Parse(t, r.OK(t)).Processes[0], "main.receive", "main.worker")
	if wantLine(t, g.Frames, "main.receive", "parked/main.go", "// in receive"); len(g.IDs) != 7 || g.End != stack.Complete {
		t.Fatalf("got %+v", g)
	}
	tb.WantText(t, r.Stderr, "come from delve")

	text := tb.Run(t, tb.StartAsleep(t, unrecognised(t, tb.GoBuild{Args: []string{stripped}})).ID()).OK(t)
	tb.WantText(t, text, "its goroutines cannot be shown: it has no type descriptor for runtime.g", "in main.main ")
}

func TestChurnNeverShowsAnImpossibleChain(t *testing.T) {
	cmd := exec.Command(tb.GoBuild{Args: []string{stripped, "-gcflags=-l"}}.Build(t, "churn"))
	cmd.Env = []string{"GOMAXPROCS=2"}
	target := tb.Launch(t, cmd)
	target.Expect("ready")
	possible := regexp.MustCompile(`^(((a3 )?(a2 )+)?a1 |((b3 )?(b2 )+)?b1 )?worker $|^(longParked )+$|^(main |main\.func1 |worker\.(func|gowrap)1 )?$`)
	total, marked := 0, 0
	for round := range 200 {
		parked := 0
		for _, g := range tb.Dump(t, "--no-lines", stopMode(round), target.ID()).Goroutines {
			own := ""
			for _, f := range g.Frames {
				if name, ok := strings.CutPrefix(f.Function, "main."); ok {
					own += name + " "
				}
			}
			if total += len(g.IDs); g.End == stack.NotCaptured {
				marked += len(g.IDs)
			} else if !possible.MatchString(own) || g.End != stack.Complete {
				t.Fatalf("dump %d has a %s goroutine that ends %s: %q", round, g.State, g.End, tb.Functions(g.Frames))
			}
			if own == strings.Repeat("longParked ", 6) {
				parked += len(g.IDs)
			}
		}
		if parked != 50 {
			t.Fatalf("dump %d has %d of the 50 long-parked goroutines", round, parked)
		}
	}
	t.Logf("%d of %d goroutines (%.3f%%) had to be marked", marked, total, 100*float64(marked)/float64(total))
}
