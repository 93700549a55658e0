package testbed

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"gostack/internal/supervise"
)

var (
	buildsMu sync.Mutex
	builds   = map[string]func() error{}
)

// build makes a file once for each recipe, and returns its path.
func build(t testing.TB, name string, recipe []string, command func(out string) *exec.Cmd) (string, error) {
	t.Helper()
	out := filepath.Join(Dir, fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(recipe, "\x00")))), name)
	if os.Getenv(prebuilt) != "" {
		return out, nil
	}
	cmd := command(out)
	buildsMu.Lock()
	if builds[out] == nil {
		builds[out] = sync.OnceValue(func() error {
			_ = os.MkdirAll(filepath.Dir(out), 0o755)
			if log, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", cmd, err, log)
			}
			return nil
		})
	}
	run := builds[out]
	buildsMu.Unlock()
	return out, run()
}

func compile(t testing.TB, compiler, fixture string, flags []string) (string, error) {
	t.Helper()
	name := strings.TrimSuffix(filepath.Base(fixture), filepath.Ext(fixture))
	return build(t, name, append([]string{compiler, fixture}, flags...), func(out string) *exec.Cmd {
		cmd := exec.Command(Tool(t, compiler), append([]string{fixture, "-o", out}, flags...)...)
		if compiler != "rustc" {
			cmd.Args = append(cmd.Args, "-pthread")
		}
		// Only Debian's gcc-multilib, which conflicts with the cross compilers,
		// gives 32-bit builds the kernel's headers.
		if slices.Contains(flags, "-m32") {
			cmd.Args = append(cmd.Args, "-idirafter", "/usr/include/x86_64-linux-gnu")
		}
		cmd.Dir = Fixture("")
		return cmd
	})
}

// Compile builds a C, C++ or Rust fixture. It skips the test if the compiler
// is missing, or cannot build even an empty program with those flags.
func Compile(t testing.TB, compiler, fixture string, flags ...string) string {
	t.Helper()
	out, err := compile(t, compiler, fixture, flags)
	if err != nil && compiler != "rustc" {
		if _, probeErr := compile(t, compiler, "empty.c", flags); probeErr != nil {
			Missing(t, compiler+" "+strings.Join(flags, " "))
		}
	}
	Check(t, err)
	return out
}

// A GoBuild says how to build a Go fixture.
type GoBuild struct {
	// Tool is the go command. The default is the one in PATH.
	Tool string
	// Env and Args are added to "go build", or to "go test -c" if Test is set.
	Env, Args []string
	Test      bool
}

// Build builds a directory of integration_test/testdata, which is a module of its own.
func (b GoBuild) Build(t testing.TB, fixture string) string {
	t.Helper()
	return b.buildDir(t, fixture, Fixture(fixture))
}

func (b GoBuild) buildDir(t testing.TB, name, dir string) string {
	t.Helper()
	verb := []string{"build"}
	if b.Test {
		verb = []string{"test", "-c"}
	}
	out, err := build(t, name, slices.Concat([]string{b.Tool, name}, verb, b.Env, b.Args), func(out string) *exec.Cmd {
		tool := "go"
		if b.Tool != "" {
			tool = b.Tool
		}
		cmd := exec.Command(Tool(t, tool), slices.Concat(verb, b.Args, []string{"-buildvcs=false", "-o", out, "."})...)
		cmd.Dir, cmd.Env = dir, slices.Concat(os.Environ(), []string{"CGO_ENABLED=0", "CC=gcc", "GOROOT="}, b.Env)
		return cmd
	})
	Check(t, err)
	return out
}

// GostackFor builds gostack for an architecture, as a release is built.
func GostackFor(t testing.TB, goarch string) string {
	t.Helper()
	return GoBuild{Env: []string{"GOARCH=" + goarch}, Args: []string{"-tags=urfave_cli_no_docs", "-ldflags=-s -w " + supervise.EntryFlag}}.buildDir(t, "gostack", Root())
}
