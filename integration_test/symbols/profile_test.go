package symbols_test

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
)

// record profiles a busy program for a second.
func record(t *testing.T, target *tb.Program, name string) string {
	t.Helper()
	path := filepath.Join(tb.TempDir(t), name)
	tb.Run(t, "profile", "--mode", "cpu", "--duration", "1", "-o", path, target.ID()).OK(t)
	return path
}

func TestGoCompilerInlinesTheCallThatAProfileShowsHot(t *testing.T) {
	target := tb.Start(t, tb.GoBuild{}.Build(t, "guided"))
	direct := record(t, target, "direct.pprof")
	reported := filepath.Join(tb.TempDir(t), "reported.pprof")
	tb.Run(t, "report", "-o", reported, record(t, target, "saved.json")).OK(t)

	hotCall := regexp.MustCompile(fmt.Sprintf(`hot.go:%d:\d+: inlining call to mix`, tb.Line(t, "guided/hot/hot.go", "// the hot call")))
	for profile, want := range map[string]bool{"off": false, direct: true, reported: true} {
		build := exec.Command(tb.Tool(t, "go"), "build", "-pgo="+profile, "-gcflags=-m", "./hot")
		build.Dir = tb.Fixture("guided")
		result := tb.Finish(t, build)
		result.OK(t)
		if hotCall.MatchString(result.Stderr) != want {
			t.Errorf("-pgo=%s: want the hot call inlined: %t\n%s", profile, want, result.Stderr)
		}
	}
}

func symbol(t *testing.T, program, name string) elf.Symbol {
	t.Helper()
	file, err := elf.Open(program)
	tb.Check(t, err)
	defer file.Close()
	symbols, err := file.Symbols()
	tb.Check(t, err)
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })
	if i < 0 {
		t.Fatalf("%s has no symbol %s", program, name)
	}
	return symbols[i]
}

func TestFunctionWithoutANameIsOneFunctionInEveryFormat(t *testing.T) {
	built := tb.Compile(t, "gcc", "nameless.c", "-O1", "-fPIE", "-pie")
	program := filepath.Join(tb.TempDir(t), "nameless")
	tb.Output(t, "objcopy", "--strip-all", built, program)
	saved := record(t, tb.Start(t, program), "saved.json")
	text, err := os.ReadFile(saved)
	tb.Check(t, err)
	churn := symbol(t, built, "churn")
	start := churn.Value
	if locations := strings.Count(string(text), fmt.Sprintf(`"function_offset":"%#x"`, start)); locations < 2 {
		t.Fatalf("the function was seen at %d addresses:\n%s", locations, text)
	}

	offsets := regexp.MustCompile(`\+(0x[0-9a-f]+)`)
	for _, format := range []string{"text", "folded", "pprof", "html"} {
		path := filepath.Join(tb.TempDir(t), "report")
		tb.Run(t, "report", "-f", format, "-o", path, saved).OK(t)
		text, err := os.ReadFile(path)
		tb.Check(t, err)
		report := string(text)
		if format == "pprof" {
			report = tb.Output(t, "go", "tool", "pprof", "-symbolize=none", "-traces", path)
		}
		tb.WantText(t, report, fmt.Sprintf("+%#x", start))
		for _, match := range offsets.FindAllStringSubmatch(report, -1) {
			var offset uint64
			_, err := fmt.Sscan(match[1], &offset)
			tb.Check(t, err)
			if offset > start && offset < start+churn.Size {
				t.Errorf("%s shows %#x, which is inside the function at %#x", format, offset, start)
			}
		}
	}
}
