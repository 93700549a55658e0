package leaks

import (
	"errors"
	"fmt"
	"slices"

	"gostack/internal/format/elffile"
	"gostack/internal/format/pclntab"
	"gostack/internal/source"
)

// landmarks are the addresses of some variables and functions of the runtime.
// A stripped program has no names for variables, so they are found by their shape.
type landmarks struct {
	// data and bss have the variables with pointers, and plain those without.
	data, bss, plain source.Span
	// allSpans and allProcessors are slices of all runtime.mspan and runtime.p.
	allSpans, allProcessors uint64
	// sweeper is the code that sweeps a span, and monitor that of runtime.sysmon.
	sweeper, monitor source.Span
	// loadsPlugins is set if other modules may have Go variables too.
	loadsPlugins bool
}

const (
	// The linker sorts variables by size, and those that we look for are within so many bytes.
	maxSearched = 16 << 20
	// maxProcessors is far above any machine's.
	maxProcessors = 1 << 14
)

func (s *search) loaded(span pclntab.Span) source.Span {
	return source.Span{Start: span.Start + s.Bias, End: span.End + s.Bias}
}

func (s *search) findLandmarks() error {
	i := slices.IndexFunc(s.File.Sections, func(section elffile.Section) bool { return section.Name == ".noptrbss" })
	if i < 0 || s.File.Sections[i].Addr < s.Table.BSS.End {
		return errors.New("its executable has no section .noptrbss, where the runtime lists its finalizers")
	}
	plain := &s.File.Sections[i]
	s.data = s.loaded(s.Table.Data)
	s.bss = s.loaded(s.Table.BSS)
	s.plain = s.loaded(pclntab.Span{Start: plain.Addr, End: plain.Addr + plain.Size})
	var err error
	if s.sweeper, err = s.function("runtime.(*sweepLocked).sweep"); err != nil {
		return err
	}
	if s.monitor, err = s.function("runtime.sysmon"); err != nil {
		return err
	}
	_, s.loadsPlugins = s.Table.Named("plugin.lastmoduleinit")
	return s.findSlices()
}

func (s *search) function(name string) (source.Span, error) {
	fn, found := s.Table.Named(name)
	if !found {
		return source.Span{}, fmt.Errorf("it has no function %s", name)
	}
	return s.loaded(pclntab.Span{Start: fn.Start, End: fn.End}), nil
}

func (s *search) findSlices() error {
	mappings, err := s.image.Mappings()
	if err != nil {
		return err
	}
	variables := make([]byte, min(s.bss.End-s.bss.Start, maxSearched))
	variables = variables[:s.Read(variables, s.bss.Start)]
	for at := uint64(0); at < uint64(len(variables)); at += s.word {
		array := s.at(variables, at)
		length := s.at(variables, at+s.word)
		capacity := s.at(variables, at+2*s.word)
		switch {
		case length == 0 || length > capacity || capacity > 2*maxSpans || !s.isAnonymous(array, mappings):
		case s.allProcessors == 0 && s.listsProcessors(array, mappings):
			s.allProcessors = s.bss.Start + at
		case s.allSpans == 0 && s.listsSpans(array, length, capacity, mappings):
			s.allSpans = s.bss.Start + at
		}
		if s.allProcessors != 0 && s.allSpans != 0 {
			return nil
		}
	}
	return errors.New("its lists of spans and of processors were not found")
}

// listsProcessors tests an array's first element. A processor has a slice that
// points back into it.
func (s *search) listsProcessors(array uint64, mappings source.Mappings) bool {
	read := reader(s.Read)
	p := s.at(read.bytes(array, s.word), 0)
	return s.isAnonymous(p, mappings) && s.at(read.bytes(p+s.p.sudogCache, s.word), 0) == p+s.p.sudogBuffer
}

// listsSpans tests an array's first elements. The runtime maps this array by
// itself, and its oldest spans hold the runtime's own structures for good.
func (s *search) listsSpans(array, length, capacity uint64, mappings source.Mappings) bool {
	const smallestPage, leastBytes, tested, enough = 4096, 64 << 10, 32, 3
	if array%smallestPage != 0 || capacity*s.word < leastBytes {
		return false
	}
	read := reader(s.Read)
	sound := 0
	for addr := range s.words(read.bytes(array, min(length, tested)*s.word)) {
		if !s.isAnonymous(addr, mappings) {
			return false
		}
		span, state := s.parseSpan(addr, read.bytes(addr, s.span.size))
		if state == spanInUse && span.isSound() && s.isAnonymous(span.start, mappings) {
			sound++
		}
	}
	return sound >= enough
}
