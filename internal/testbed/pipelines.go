package testbed

import (
	"os/exec"
	"strconv"
	"testing"

	"gostack/internal/procfs"
)

// Pipelines starts a shell with some pipelines of two processes each, and waits
// until they all sleep. The shell then starts one more command, and waits for all.
func Pipelines(t testing.TB, count int, last ...string) *Program {
	t.Helper()
	const script = `for i in $(seq "$0"); do sleep 1000 | cat & done; "$@" & wait`
	shell := Launch(t, exec.Command(Tool(t, "sh"), append([]string{"-c", script, strconv.Itoa(count)}, last...)...))
	Eventually(t, "the pipelines have started", func() bool {
		started := 0
		for _, child := range procfs.ChildrenOf(shell.PID) {
			stat, _ := procfs.Root.Stat(procfs.Path(child, "stat")) // One that has gone is not counted.
			if stat.State == 'S' && (stat.Name == "sleep" || stat.Name == "cat") {
				started++
			}
		}
		return started == 2*count
	})
	return shell
}
