package golang_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestGoroutinesEqualTheRuntimesOwnTraceback(t *testing.T) {
	cgo := []string{"CGO_ENABLED=1"}
	builds := []struct {
		name     string
		releases []tb.GoRelease
		build    tb.GoBuild
	}{
		{"plain", tb.GoReleases, tb.GoBuild{}},
		{"stripped", tb.GoReleases, tb.GoBuild{Args: []string{fixtures.Stripped}}},
		{"386", []tb.GoRelease{tb.CurrentGo, tb.NewestGo}, tb.GoBuild{Env: []string{"GOARCH=386"}, Args: []string{fixtures.Stripped}}},
		{"pie", []tb.GoRelease{tb.CurrentGo, tb.NewestGo}, tb.GoBuild{Args: []string{"-buildmode=pie", fixtures.Stripped}}},
		{"external", []tb.GoRelease{tb.CurrentGo}, tb.GoBuild{Env: cgo, Args: []string{fixtures.Stripped + " -linkmode=external"}}},
		{"external pie", []tb.GoRelease{tb.OldestGo}, tb.GoBuild{Env: cgo, Args: []string{"-buildmode=pie", fixtures.Stripped + " -linkmode=external"}}},
		{
			"external pie with lld", []tb.GoRelease{tb.CurrentGo, tb.NewestGo},
			tb.GoBuild{Env: cgo, Args: []string{"-buildmode=pie", fixtures.Stripped + " -linkmode=external -extldflags=-fuse-ld=lld"}},
		},
	}
	for _, b := range builds {
		for _, release := range b.releases {
			t.Run(string(release)+" "+b.name, func(t *testing.T) {
				t.Parallel()
				if release != tb.CurrentGo && b.name != "plain" && b.name != "stripped" {
					tb.RareBuild(t)
				}
				if slices.Equal(b.build.Env, cgo) {
					tb.Tool(t, "gcc")
					tb.Tool(t, "ld.lld")
				}
				fixtures.WantRuntimesOwnTraceback(t, release.Build(t, b.build, "parked"))
			})
		}
	}
	for _, flags := range []string{"--stop=all", "--stop=none", "--symbolizer=delve"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			fixtures.WantRuntimesOwnTraceback(t, tb.GoBuild{}.Build(t, "parked"), flags)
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
	goroutines, _, _ = strings.Cut(goroutines, "\n\nSummary of ")
	groups := strings.Split(goroutines, "\n\n")
	tb.WantText(t, groups[0], "997 more", fmt.Sprintf("created by main.main at %s:%d", tb.Fixture("parked/main.go"), tb.Line(t, "parked/main.go", "// starts worker")))
	tb.WantText(t, groups[len(groups)-1], "created by runtime.")
	tb.WantText(t, text, "labels: tenant=acme", "locked to thread", "; runs goroutine ")
	if all, none := tb.Dump(t, target.ID(), "--goroutines", "all"), tb.Dump(t, target.ID(), "--goroutines", "none"); len(all.Goroutines) < 1018 || len(none.Goroutines) != 0 {
		t.Fatalf("all gave %d goroutines, and none %d", len(all.Goroutines), len(none.Goroutines))
	}
}

func TestRunningGoroutinesComeFromTheirThreads(t *testing.T) {
	for _, release := range []tb.GoRelease{tb.OldestGo, tb.CurrentGo, tb.NewestGo} {
		t.Run(string(release), func(t *testing.T) {
			fixtures.WantRunningGoroutines(t, release.Build(t, tb.GoBuild{Args: []string{fixtures.Stripped}}, "parked"), 15)
		})
	}
	t.Run("386", func(t *testing.T) {
		fixtures.WantRunningGoroutines(t, tb.GoBuild{Env: []string{"GOARCH=386"}, Args: []string{fixtures.Stripped}}.Build(t, "parked"), 15)
	})
}

func TestSignalStackLeadsBackToTheGoroutine(t *testing.T) {
	t.Parallel()
	fixtures.WantGoSignalStack(t, tb.GoBuild{}.Build(t, "parked"))
	fixtures.WantGoSignalStack(t, tb.GoBuild{Env: []string{"GOARCH=386"}, Args: []string{fixtures.Stripped}}.Build(t, "parked"))
}

func TestGoCGoCIsOneStack(t *testing.T) {
	tb.Tool(t, "gcc")
	for _, release := range tb.GoReleases {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			fixtures.WantCallbacks(t, release.Build(t, tb.GoBuild{Env: []string{"CGO_ENABLED=1"}}, "callbacks"))
		})
	}
}

func TestGoStuckInExecShowsItsCaller(t *testing.T) {
	t.Parallel()
	// A lease makes the child's execve wait, and so its parent's vfork.
	program := fixtures.CopyFile(t, tb.Tool(t, "true"), filepath.Join(tb.TempDir(t), "leased"))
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
	program := fixtures.Hard(t)
	shared := tb.GoBuild{Env: []string{"CGO_ENABLED=1"}, Args: []string{"-buildmode=c-shared", fixtures.Stripped}}.Build(t, "goshared")
	p := tb.Dump(t, tb.StartAsleep(t, program, "library", shared).ID())
	fixtures.WantLine(t, fixtures.GoroutineIn(t, p, "main.background").Frames, "main.background", "goshared/main.go", "// in background")
	fixtures.WantInOrder(t, p.Threads[0], "rest", "main.library_entry", "library_entry", "main")
}

func TestGoInAPIDNamespace(t *testing.T) {
	t.Parallel()
	target := fixtures.InNamespaces(t, `exec "$0"`, tb.GoBuild{}.Build(t, "parked"))
	if g := fixtures.GoroutineIn(t, tb.Dump(t, target.ID()), "main.inSyscall"); tb.States(target.PID)[g.TID] == 0 {
		t.Fatalf("it is on thread %d", g.TID)
	}
}

func TestHungGoTestShowsItsLine(t *testing.T) {
	t.Parallel()
	target := tb.StartAsleep(t, tb.GoBuild{Test: true, Args: []string{fixtures.Stripped}}.Build(t, "hungtest"), "-test.timeout=1h")
	fixtures.WantLine(t, fixtures.GoroutineIn(t, tb.Dump(t, target.ID()), "hungtest.TestThatHangs").Frames, "hungtest.TestThatHangs", "hungtest/hung_test.go", "// hangs here")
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
	fixtures.GoroutineIn(t, p, "go.etcd.io/etcd/etcdserver.(*EtcdServer).run")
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
	return fixtures.CopyFile(t, path+".new", path)
}

func TestUnknownRuntimeFallsBackToDelve(t *testing.T) {
	t.Parallel()
	r := tb.Run(t, "-f", "json", tb.StartAsleep(t, unrecognised(t, tb.GoBuild{}), "7").ID())
	g := fixtures.GoroutineIn(t, tb.Parse(t, r.OK(t)).Processes[0], "main.receive", "main.worker")
	fixtures.WantLine(t, g.Frames, "main.receive", "parked/main.go", "// in receive")
	if len(g.IDs) != 7 || g.End != stack.Complete {
		t.Fatalf("got %+v", g)
	}
	tb.WantText(t, r.Stderr, "come from delve")

	text := tb.Run(t, tb.StartAsleep(t, unrecognised(t, tb.GoBuild{Args: []string{fixtures.Stripped}})).ID()).OK(t)
	tb.WantText(t, text, "its goroutines cannot be shown: it has no type descriptor for runtime.g", "in main.main ")
}

func TestChurnNeverShowsAnImpossibleChain(t *testing.T) {
	cmd := exec.Command(tb.GoBuild{Args: []string{fixtures.Stripped, "-gcflags=-l"}}.Build(t, "churn"))
	cmd.Env = []string{"GOMAXPROCS=2"}
	target := tb.Launch(t, cmd)
	target.Expect("ready")
	possible := regexp.MustCompile(`^(((a3 )?(a2 )+)?a1 |((b3 )?(b2 )+)?b1 )?worker $|^(longParked )+$|^(main |main\.func1 |worker\.(func|gowrap)1 )?$`)
	total, marked := 0, 0
	for round := range 200 {
		parked := 0
		for _, g := range tb.Dump(t, "--no-lines", fixtures.StopMode(round), target.ID()).Goroutines {
			own := ""
			for _, f := range g.Frames {
				if name, ok := strings.CutPrefix(f.Function, "main."); ok {
					own += name + " "
				}
			}
			total += len(g.IDs)
			if g.End == stack.NotCaptured {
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
