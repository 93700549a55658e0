package leaks_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	tb "gostack/internal/testbed"
)

// profileStub stands in for runtime/pprof in the runtime's own cases. Where a
// case would print its leaks and end, it waits, and then prints them at each line of input.
const profileStub = `package pprof

import (
	"bufio"
	"io"
	"os"
	"runtime/pprof"
)

type Profile struct{ real *pprof.Profile }

func Lookup(name string) Profile { return Profile{pprof.Lookup(name)} }

func (p Profile) WriteTo(w io.Writer, debug int) {
	if w != io.Writer(os.Stdout) {
		return
	}
	os.Stdout.WriteString("\nready\n")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		p.real.WriteTo(w, debug)
		os.Stdout.WriteString("\nend of the profile\n")
	}
}
`

// A leakCase is one of the programs with which Go tests its own detector.
type leakCase struct{ dir, name string }

// casesInGOROOT makes a module of the cases that the installed Go has.
func casesInGOROOT(t *testing.T) (module string, cases []leakCase) {
	t.Helper()
	root := filepath.Join(strings.TrimSpace(tb.Output(t, "go", "env", "GOROOT")), "src/runtime/testdata/testgoroutineleakprofile")
	if _, err := os.Stat(root); err != nil {
		tb.Missing(t, "the leak cases in GOROOT")
	}
	module = tb.TempDir(t)
	write := func(path string, data []byte) {
		path = filepath.Join(module, path)
		tb.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		tb.Check(t, os.WriteFile(path, data, 0o644))
	}
	write("pprof/pprof.go", []byte(profileStub))
	for dir, from := range map[string]string{"simple": root, "goker": filepath.Join(root, "goker")} {
		paths, _ := filepath.Glob(filepath.Join(from, "*.go"))
		for _, path := range paths {
			source, err := os.ReadFile(path)
			tb.Check(t, err)
			write(filepath.Join(dir, filepath.Base(path)), bytes.ReplaceAll(source, []byte(`"runtime/pprof"`), []byte(`"cases/pprof"`)))
			for _, match := range regexp.MustCompile(`register\("(\w+)"`).FindAllSubmatch(source, -1) {
				// This one is a stress test of the detector itself, and ends without a profile.
				if name := string(match[1]); name != "SpawnGC" {
					cases = append(cases, leakCase{dir: dir, name: name})
				}
			}
		}
	}
	return module, cases
}

// buildCases returns the directory of the stripped programs.
func buildCases(t *testing.T, module, tool, version string, env ...string) string {
	t.Helper()
	tb.Check(t, os.WriteFile(filepath.Join(module, "go.mod"), []byte("module cases\n\ngo "+version+"\n"), 0o644))
	programs := tb.TempDir(t)
	cmd := exec.Command(tb.Tool(t, tool), "build", "-trimpath", "-ldflags=-s -w", "-o", programs, "./simple", "./goker")
	cmd.Dir = module
	cmd.Env = slices.Concat(os.Environ(), []string{"CGO_ENABLED=0", "GOROOT="}, env)
	if log, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, log)
	}
	return programs
}

// start runs a case on one processor, on which most of them leak every time.
func (c leakCase) start(t *testing.T, programs string) *tb.Program {
	t.Helper()
	cmd := exec.Command(filepath.Join(programs, c.dir), c.name)
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1")
	target := tb.Launch(t, cmd)
	target.Expect("ready")
	return target
}

var leakedHeader = regexp.MustCompile(`^goroutine (\d+) \[.*\(leaked\)`)

// runtimesVerdict returns the goroutines that the program's own runtime finds to have leaked.
func runtimesVerdict(target *tb.Program) (ids []uint64) {
	target.Send("profile")
	for line := target.Next(); line != "end of the profile"; line = target.Next() {
		if match := leakedHeader.FindStringSubmatch(line); match != nil {
			id, _ := strconv.ParseUint(match[1], 10, 64)
			ids = append(ids, id)
		}
	}
	return ids
}

func ourVerdict(t *testing.T, target *tb.Program) (ids []uint64) {
	t.Helper()
	tb.Eventually(t, "there is a verdict on leaks", func() bool {
		s := tb.SearchForLeaks(t, target)
		if s == nil {
			return false
		}
		for _, leak := range s.Processes[0].Leaks {
			ids = append(ids, leak.IDs...)
		}
		return true
	})
	return ids
}

// A tally counts cases and goroutines.
type tally struct {
	sync.Mutex
	leaking, missed    []string
	goroutines, agreed int
}

func eachCase(t *testing.T, name string, cases []leakCase, test func(*testing.T, leakCase)) {
	t.Helper()
	// Most cases only sleep, so more run at once than there are processors.
	const atOnce = 8
	turns := make(chan struct{}, atOnce)
	var running sync.WaitGroup
	for _, c := range cases {
		turns <- struct{}{}
		running.Go(func() {
			defer func() { <-turns }()
			t.Run(name+"/"+c.name, func(t *testing.T) { test(t, c) })
		})
	}
	running.Wait()
}

func TestCasesInGOROOT(t *testing.T) {
	module, cases := casesInGOROOT(t)
	var current tally
	programs := buildCases(t, module, "go", "1.26", "GOEXPERIMENT=goroutineleakprofile")
	eachCase(t, "current", cases, func(t *testing.T, c leakCase) {
		// Goroutines go on leaking, and none ever stops. So ours must cover the
		// runtime's earlier verdict, and be covered by its later one.
		target := c.start(t, programs)
		before := runtimesVerdict(target)
		ours := ourVerdict(t, target)
		after := runtimesVerdict(target)
		for _, id := range ours {
			if !slices.Contains(after, id) {
				t.Errorf("goroutine %d is flagged, but the runtime flags only %v", id, after)
			}
		}
		agreed := slices.DeleteFunc(slices.Clone(before), func(id uint64) bool { return !slices.Contains(ours, id) })
		current.Lock()
		defer current.Unlock()
		current.goroutines += len(before)
		current.agreed += len(agreed)
		if len(before) > 0 {
			current.leaking = append(current.leaking, c.name)
		}
		if len(before) > 0 && len(agreed) == 0 {
			current.missed = append(current.missed, c.name)
		}
	})
	t.Logf("of %d cases, the runtime finds leaks in %d, and we miss %q; of its %d goroutines we flag %d",
		len(cases), len(current.leaking), current.missed, current.goroutines, current.agreed)
	if len(current.leaking) < len(cases)/2 || len(current.missed)*20 > len(current.leaking) {
		t.Error("want at least 95% of the leaking cases")
	}

	// This release has no detector, and schedules the racy cases in its own way.
	var oldest tally
	programs = buildCases(t, module, "/usr/lib/go-1.19/bin/go", "1.19")
	eachCase(t, "go1.19", cases, func(t *testing.T, c leakCase) {
		ours := ourVerdict(t, c.start(t, programs))
		if len(ours) > 0 && slices.Contains([]string{"NoLeakGlobal", "DaisyChain"}, c.name) {
			t.Errorf("goroutines %v are flagged in a case that has no leak", ours)
		}
		oldest.Lock()
		defer oldest.Unlock()
		if len(ours) == 0 && slices.Contains(current.leaking, c.name) {
			oldest.missed = append(oldest.missed, c.name)
		}
	})
	t.Logf("of those %d cases, we find no leak on Go 1.19 in %q", len(current.leaking), oldest.missed)
	if len(oldest.missed)*5 > len(current.leaking) {
		t.Error("want at least 80% of the same cases on Go 1.19")
	}
}
