package supervise

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestCoreIsFoundByItsPattern(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	started := time.Now().Add(-time.Hour)
	for name, age := range map[string]time.Duration{"core": 2 * time.Hour, "core.42": 0, "core.43": 0, "[100%]-make-42-1700": 0} {
		if err := os.WriteFile(name, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(name, time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
	}
	for pattern, want := range map[corePattern]string{
		{text: "core", usesPID: true}:                       "gostack core " + filepath.Join(dir, "core.42") + `"`,
		{text: "core.%p", usesPID: true}:                    "gostack core " + filepath.Join(dir, "core.42") + `"`,
		{text: dir + "/[100%%]-%e-%p-%t"}:                   "gostack core " + filepath.Join(dir, "[100%]-make-42-1700"),
		{text: "core"}:                                      `in its working directory, named as "core"`,
		{text: "core.%P"}:                                   `in its working directory, named as "core.%P"`,
		{text: dir + "/none/%e"}:                            `it left a core, named as "` + dir + `/none/%e"`,
		{text: "|/usr/lib/systemd/systemd-coredump %P %u"}:  "coredumpctl dump 42 | gostack core -",
		{text: "|/usr/share/apport/apport -p%p -s%s -- %E"}: "its core went to /usr/share/apport/apport",
	} {
		if got := pattern.whereabouts(42, started); !strings.Contains(got, want) {
			t.Errorf("%+v: got %q, want %q in it", pattern, got, want)
		}
	}
}
