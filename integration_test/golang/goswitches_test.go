package golang_test

import (
	"regexp"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

func TestSanitizersLeadBackToTheGoroutine(t *testing.T) {
	cgo := []string{"CGO_ENABLED=1"}
	race := tb.GoBuild{Env: cgo, Args: []string{"-race"}}
	strippedRace := tb.GoBuild{Env: cgo, Args: []string{"-race", fixtures.Stripped}}
	tests := []struct {
		name           string
		release        tb.GoRelease
		build          tb.GoBuild
		work, function string
	}{
		{"race", tb.CurrentGo, race, "copy", "racecall"},
		{"race stripped", tb.CurrentGo, strippedRace, "mixed", "racecall"},
		{"race on go1.19", tb.OldestGo, race, "copy", "racecall"},
		{"race on go1.27", tb.NewestGo, strippedRace, "copy", "racecall"},
		{"asan", tb.CurrentGo, tb.GoBuild{Env: cgo, Args: []string{"-asan"}}, "copy", "asancall"},
		{"msan", tb.CurrentGo, tb.GoBuild{Env: append(cgo, "CC=clang"), Args: []string{"-msan"}}, "copy", "msancall"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if test.release != tb.CurrentGo || test.name == "msan" {
				tb.RareBuild(t)
			}
			needSanitizer(t, test.build.Args[0])
			fixtures.WantWholeThrough(t, test.release.Build(t, test.build, "sanitized"), test.work, test.function, 5)
		})
	}
}

// needSanitizer skips a test whose C compiler lacks the library for a flag of go build.
func needSanitizer(t *testing.T, flag string) {
	t.Helper()
	switch flag {
	case "-asan":
		tb.Compile(t, "gcc", "empty.c", "-fsanitize=address")
	case "-msan":
		tb.Compile(t, "clang", "empty.c", "-fsanitize=memory")
	default:
		tb.Tool(t, "gcc")
	}
}

func TestRaceProfileHasWholeStacks(t *testing.T) {
	tb.Tool(t, "gcc")
	program := tb.GoBuild{Env: []string{"CGO_ENABLED=1"}, Args: []string{"-race"}}.Build(t, "sanitized")
	for work, function := range map[string]string{"copy": "racecall", "race": "runtime.racecallback"} {
		t.Run(function, func(t *testing.T) {
			target, _ := fixtures.StartSanitized(t, program, work)
			tb.Eventually(t, "a profile shows "+function, func() bool {
				folded := tb.Run(t, "profile", "--duration", "0.5", "--rate", "400", "--mode", "cpu", "--goroutines", "none", "-f", "folded", target.ID()).OK(t)
				for line := range strings.Lines(folded) {
					if strings.Contains(line, "racecall") && !wholeFolded.MatchString(line) {
						t.Fatalf("got %s", line)
					}
				}
				return strings.Contains(folded, ";"+function+";")
			})
		})
	}
}

// wholeFolded matches a folded stack that starts where a goroutine or the scheduler does.
var wholeFolded = regexp.MustCompile(`^sanitized;runtime\.(goexit|mcall|morestack|mstart)`)

func TestForwardedSignalLeadsBackToTheGoroutine(t *testing.T) {
	t.Parallel()
	tb.Tool(t, "gcc")
	for _, release := range []tb.GoRelease{tb.OldestGo, tb.CurrentGo} {
		t.Run(string(release), func(t *testing.T) {
			fixtures.WantForwardedSignal(t, release.Build(t, tb.GoBuild{Env: []string{"CGO_ENABLED=1"}}, "forwarded"))
		})
	}
	t.Run("386", func(t *testing.T) {
		tb.Compile(t, "gcc", "empty.c", "-m32")
		// The kernel's headers are installed only for x86-64, and serve both.
		env := []string{"CGO_ENABLED=1", "GOARCH=386", "CGO_CPPFLAGS=-idirafter /usr/include/x86_64-linux-gnu"}
		fixtures.WantForwardedSignal(t, tb.GoBuild{Env: env}.Build(t, "forwarded"))
	})
}
