package perfdata

import (
	"io"
	"runtime"

	"gostack/internal/arch"
	"gostack/internal/source/sampled"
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
	if own := sampled.OwnVDSO(); id == "" && s.recording.isThisKernel() || id != "" && buildIDIn(own) == id {
		return own
	}
	return nil
}
