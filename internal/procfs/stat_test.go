package procfs

import "testing"

// The bits are those of include/linux/sched.h.
func TestWorkerFlagsFollowTheRelease(t *testing.T) {
	for release, want := range map[string]uint64{
		"3.10.0-1160.el7.x86_64": 0,
		"5.4.0-150-generic":      0,
		"5.15.0":                 0x10,
		"6.1.0-18-arm64":         0x10,
		"6.12.9":                 0x4010,
		"7.0":                    0x4010,
	} {
		if got := workerFlags(release); got != want {
			t.Errorf("%s: got %#x, want %#x", release, got, want)
		}
	}
}
