package kernel

import (
	"os"
	"path/filepath"
	"testing"
)

func TestLimitsOfCgroupVersion2(t *testing.T) {
	const (
		mebibytes30, mebibytes32, mebibytes64 = "31457280", "33554432", "67108864"
		short                                 = "its cgroup /job/step is short of memory: it uses 30 of its "
	)
	type files map[string]string
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"no limits":        {files{"step/memory.max": "max", "step/memory.current": mebibytes30, "step/cgroup.freeze": "0"}, ""},
		"frozen parent":    {files{"cgroup.freeze": "1", "step/cgroup.freeze": "0"}, "its cgroup /job is frozen"},
		"seldom throttled": {files{"step/cpu.stat": "usage_usec 9\nnr_periods 100\nnr_throttled 1"}, ""},
		"throttled": {
			files{"step/cpu.stat": "usage_usec 9\nnr_periods 100\nnr_throttled 40\nthrottled_usec 7"},
			"its cgroup /job/step has been throttled by its CPU limit in 40 of 100 periods",
		},
		"near max": {
			files{"step/memory.high": "max", "step/memory.max": mebibytes32, "step/memory.current": mebibytes30},
			short + "32 MiB, not counting page cache",
		},
		"near high": {
			files{"step/memory.high": mebibytes32, "step/memory.max": mebibytes64, "step/memory.current": mebibytes30},
			short + "32 MiB, not counting page cache",
		},
		"max below high": {
			files{"step/memory.high": mebibytes64, "step/memory.max": mebibytes32, "step/memory.current": mebibytes30},
			short + "32 MiB, not counting page cache",
		},
		"stalled": {
			files{"step/memory.max": mebibytes64, "step/memory.current": mebibytes30, "step/memory.pressure": "some avg10=25.00 avg60=3.00 avg300=1.00 total=9"},
			short + "64 MiB, not counting page cache",
		},
		"full of page cache": {
			files{"step/memory.max": mebibytes32, "step/memory.current": mebibytes30, "step/memory.stat": "anon 9\ninactive_file 10000000\nactive_file 10000000"},
			"",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.Mkdir(filepath.Join(dir, "step"), 0o700); err != nil {
				t.Fatal(err)
			}
			for file, text := range c.files {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(text+"\n"), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			var want []string
			if c.want != "" {
				want = []string{c.want}
			}
			mounts := []mount{{root: "/job", point: dir, system: "cgroup2"}}
			wantEqual(t, limits("0::/job/step\n", mounts), want)
			// This group's name only starts as that of the mounted one does.
			wantEqual(t, limits("0::/jobstep\n", mounts), nil)
		})
	}
}
