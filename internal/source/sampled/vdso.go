package sampled

import (
	"os"
	"slices"

	"gostack/internal/source"
)

// OwnVDSO returns the vdso of this process, or nil.
func OwnVDSO() []byte {
	maps, _ := os.ReadFile("/proc/self/maps") // Without them, there is no vdso to find.
	mappings := source.ParseMaps(maps)
	i := slices.IndexFunc(mappings, func(m source.Mapping) bool { return m.Path == "[vdso]" })
	if i < 0 {
		return nil
	}
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return nil
	}
	defer memory.Close()
	image := make([]byte, mappings[i].End-mappings[i].Start)
	if _, err := memory.ReadAt(image, int64(mappings[i].Start)); err != nil {
		return nil
	}
	return image
}
