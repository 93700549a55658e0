package module

import (
	"debug/elf"
	"errors"
	"fmt"

	"gostack/internal/source"
)

// errUnproved completes "PATH: ", as the other reasons do.
var errUnproved = errors.New("no build id was recorded for it, and no file here has the inode that ran, unchanged; " +
	`"perf record --buildid-mmap" lets a copy stand for it`)

// recorded returns the source if it is a source.Logged, or nil.
func (s *Space) recorded() source.Logged {
	recorded, _ := s.source.(source.Logged)
	return recorded
}

// loadRecorded looks by build id for a file that a recorded source could not
// offer, for the reason given.
func (s *Space) loadRecorded(module *Module, code *source.Mapping, problem error) {
	if errors.Is(problem, errNoDescriptor) {
		s.files.warnf(code.Path, "%v", problem)
		return
	}
	id := s.recorded().BuildID(code)
	if id == "" {
		s.files.warnf(code.Path, "%v", errUnproved)
		return
	}
	if file := s.files.Find(code.Path, id); file != nil {
		if bias, fits := recordedBias(file, code); fits {
			module.load(file, bias)
			return
		}
	}
	s.files.Warn(fmt.Sprintf("%s: found no file with build id %s, so its frames have no names; pass --sysroot or --debug-dir with a copy, or --debuginfod", code.Path, id))
}

// recordedBias returns the load bias of a file. A debug file's segments have no
// place in the file, so there the one that fills the mapping is taken.
func recordedBias(f *File, code *source.Mapping) (bias uint64, fits bool) {
	if !f.DebugOnly {
		return code.CodeBias(f.File, 0)
	}
	for _, page := range []uint64{4 << 10, 16 << 10, 64 << 10} {
		for _, segment := range f.Segments {
			start := segment.Addr &^ (page - 1)
			end := (segment.Addr + segment.MemSize + page - 1) &^ (page - 1)
			if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_X != 0 && end-start == code.End-code.Start {
				return code.Start - start, true
			}
		}
	}
	return 0, false
}
