package perfdata

import (
	"io"
	"os"
	"runtime"
	"slices"

	"gostack/internal/arch"
	"gostack/internal/source"
)

const (
	vdsoName = "[vdso]"
	// narrowVDSOName is what perf lists the vdso of 32-bit processes as, on a 64-bit kernel.
	narrowVDSOName = "[vdso32]"
	maxVDSO        = 1 << 20
)

// VDSO implements sampled.Store.
func (s *Store) VDSO(a *arch.Arch) []byte {
	image, sought := s.vdsos[a.Word]
	if !sought {
		image = s.findVDSO(a)
		s.vdsos[a.Word] = image
	}
	return image
}

// findVDSO takes perf's copy, or our own if that is the same.
func (s *Store) findVDSO(a *arch.Arch) []byte {
	id := s.listedID(vdsoName)
	if a != s.recording.Machine() {
		id = s.listedID(narrowVDSOName)
	}
	if id != "" {
		if file, err := s.cache.Open(cachePath(id, "vdso")); err == nil {
			defer file.Close()
			if image, err := io.ReadAll(io.LimitReader(file, maxVDSO)); err == nil && buildIDIn(image) == id {
				return image
			}
		}
	}
	if a.Name != runtime.GOARCH {
		return nil
	}
	if own := ownVDSO(); id == "" && s.recording.isThisKernel() || id != "" && buildIDIn(own) == id {
		return own
	}
	return nil
}

// ownVDSO returns the vdso of this process, or nil.
func ownVDSO() []byte {
	maps, _ := os.ReadFile("/proc/self/maps") // Without them, there is no vdso to find.
	mappings := source.ParseMaps(maps)
	i := slices.IndexFunc(mappings, func(m source.Mapping) bool { return m.Path == vdsoName })
	if i < 0 {
		return nil
	}
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return nil
	}
	defer memory.Close()
	image := make([]byte, min(mappings[i].End-mappings[i].Start, maxVDSO))
	if _, err := memory.ReadAt(image, int64(mappings[i].Start)); err != nil {
		return nil
	}
	return image
}
