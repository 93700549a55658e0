package safety_test

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	tb "gostack/internal/testbed"
)

func TestHostileNamesStayText(t *testing.T) {
	t.Parallel()
	const name = "x\n::error::\x1b[2J\xff\nThread 9\n#9 ##[error]\u009b"
	path := filepath.Join(tb.TempDir(t), name)
	// The innermost function loses its name, so that a message names the file.
	tb.Output(t, "objcopy", "--strip-all", "--redefine-sym", "middle="+name, "--keep-symbol", name, tb.Compile(t, "gcc", "chain.c", "-O2", "-g"), path)
	target := tb.StartAsleep(t, path, name)
	for _, format := range []string{"text", "json", "folded"} {
		r := tb.Run(t, "--tree", "--tag", "k="+name, "-f", format, target.ID())
		tb.WantText(t, r.OK(t), "error::")
		tb.WantText(t, r.Stderr, "error::")
		for line := range strings.SplitSeq(r.Stdout+r.Stderr, "\n") {
			forged := strings.HasPrefix(strings.TrimSpace(line), "::") || strings.HasPrefix(line, "Thread 9") || strings.HasPrefix(line, "#9 #")
			if forged || strings.Contains(line, "##[") || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
				t.Errorf("%s has the line %q", format, line)
			}
		}
	}
}
