package live

import (
	"strings"
	"testing"

	"gostack/internal/procfs"
)

func TestEachDenialIsToldFromTheOthers(t *testing.T) {
	const user, root, capable procfs.Fields = "Uid:\t7\t7\t7\t7\nCapEff:\t0", "Uid:\t0\t0\t0\t0\nCapEff:\ta80425fb", "Uid:\t0\t0\t0\t0\nCapEff:\t1ffffffffff"
	for want, d := range map[string]denial{
		"ptrace_scope=1":       {user, user, "1", 7},
		"ptrace_scope=2":       {user, user, "2", 7},
		"ptrace_scope=3":       {capable, user, "3", 7},
		"another user (uid 0)": {user, root, "1", 0},
		"not dumpable":         {user, user, "1", 0},
		"--cap-add SYS_PTRACE": {root, user, "", 7},
		"SELinux":              {capable, user, "1", 7},
	} {
		if got := explainDenial(d); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}
