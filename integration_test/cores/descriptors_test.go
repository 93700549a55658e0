package cores_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

func TestMoreLibrariesThanDescriptorsAreAllNamed(t *testing.T) {
	t.Parallel()
	const count = 150
	contents, err := os.ReadFile(library(t))
	tb.Check(t, err)
	dir := tb.TempDir(t)
	var paths []string
	for i := range count {
		paths = append(paths, filepath.Join(dir, fmt.Sprintf("lib%d.so", i)))
		tb.Check(t, os.WriteFile(paths[i], contents, 0o644))
	}
	target := tb.StartAsleep(t, tb.Compile(t, "gcc", "libraries.c", "-O1", "-g"), paths...)

	r := tb.Finish(t, exec.Command("sh", "-c", `ulimit -n 64; exec "$@"`, "sh", tb.Gostack(t), "-f", "json", "--depth", "0", target.ID()))
	frames := tb.Parse(t, r.OK(t)).Processes[0].Threads[0].Frames
	named := slices.DeleteFunc(frames, func(f stack.Frame) bool { return f.Function != "library_hidden" || f.Line == 0 })
	if len(named) != count || strings.Contains(r.Stderr, dir) {
		t.Errorf("%d of %d libraries have names and lines\n%.2000s", len(named), count, r.Stderr)
	}
}
