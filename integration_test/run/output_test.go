package run_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

func TestOutputThatIsAnInputIsRefused(t *testing.T) {
	t.Parallel()
	program := tb.Compile(t, "gcc", "chain.c", "-O2", "-g")
	target := tb.StartAsleep(t, program)
	dir := tb.TempDir(t)
	shell := func(line string) tb.Result {
		cmd := exec.Command("sh", "-c", line, program, target.ID())
		cmd.Dir = dir
		cmd.Env = []string{"PATH=" + filepath.Dir(tb.Gostack(t)) + ":" + dir + ":" + os.Getenv("PATH")}
		return tb.Finish(t, cmd)
	}
	shell(`gostack -f json $1 >k && chmod +x k && ln k hard && ln -s k soft && cp $0 program`).OK(t)
	before := shell("cksum k program").OK(t)
	for _, line := range []string{
		"core k -o k", "core k -o ./hard", "core soft -o k", "core k -o soft", "core - -o k <k", "core missing k -o k", "core k >>k",
		"report k -o k", "report /dev/null k -o hard", "report - -o soft <k", "report k -f json >>k", "report k -o /dev/stdout >>k",
		"run -o k -- ./k", "run -o hard -- k", "run -o k -- cat <k", "profile -o k -- ./soft",
		"$1 -o program", "profile $1 -o program", "core k -o program",
	} {
		fixtures.WantRefusal(t, shell("gostack "+line), 2, "an input")
		if after := shell("cksum k program").OK(t); after != before {
			t.Fatalf("%s changed a file", line)
		}
	}
	// Another file is replaced as ever, and a device may be both.
	shell("echo old >other && gostack report k -o other && grep -q middle other && gostack run -o /dev/null -- true </dev/null").OK(t)
}
