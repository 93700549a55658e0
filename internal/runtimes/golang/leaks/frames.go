package leaks

import (
	"iter"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/format/pclntab"
)

// A site is what the compiler recorded about a place at which a function can be suspended.
type site struct {
	function string
	// size is that of the frame, without a return address that the call pushed.
	size uint64
	// mapped is set if the maps list every pointer that the function will still
	// use. It is not for assembly, for a stack switch, or below a signal.
	mapped       bool
	locals, args pclntab.StackMap
	objects      []stackObject
}

// A stackObject is a variable whose address is taken. It is in no map, and
// counts only if something points at it.
type stackObject struct {
	// offset is from the end of the locals if it is negative, and else from the arguments.
	offset            int64
	size, pointerSize uint64
}

// A frame is a site on a stack.
type frame struct {
	*site
	sp, localsEnd, argsStart uint64
}

// linkSize returns the room that a frame keeps at its bottom for the link register.
func (s *search) linkSize() uint64 {
	if s.Arch.LR == arch.NoReg {
		return 0
	}
	return s.word
}

func (s *search) siteAt(pc uint64) *site {
	known := s.sites[pc]
	if known == nil {
		known = s.readSite(pc - s.Bias)
		s.sites[pc] = known
	}
	return known
}

func (s *search) readSite(pc uint64) *site {
	fn, found := s.Table.Find(pc)
	if !found {
		return &site{}
	}
	// Only a goroutine that has yet to start is at an entry. All others are past a call.
	if pc != fn.Start {
		pc--
	}
	at := &site{function: fn.Name(), size: uint64(fn.FrameSize(pc))}
	row := fn.Row(pc)
	if row == nil || row.Switches || row.Injected || fn.ArgsSize() < 0 || !s.Table.HasFuncData() || isDebuggersCall(at.function) {
		return at
	}
	hasLocals := true
	hasArgs := true
	if at.size > s.emptyFrame() {
		at.locals, hasLocals = fn.StackMap(pclntab.LocalsMaps, pc)
	}
	if fn.ArgsSize() > 0 {
		at.args, hasArgs = fn.StackMap(pclntab.ArgsMaps, pc)
	}
	var hasObjects bool
	at.objects, hasObjects = s.stackObjects(fn)
	at.mapped = hasLocals && hasArgs && hasObjects
	return at
}

// isDebuggersCall reports whether a debugger has interrupted a function at any instruction, to call another.
func isDebuggersCall(function string) bool { return function == "runtime.debugCallV2" }

// emptyFrame returns the size of a frame that has only a link and a frame pointer.
func (s *search) emptyFrame() uint64 {
	switch s.Arch {
	case arch.AMD64:
		return 8
	case arch.ARM64:
		return 16
	}
	return s.linkSize()
}

// stackObjects reads a count, and then records of an offset, a size, the size
// of the part with pointers, and the place of a mask.
func (s *search) stackObjects(fn pclntab.Func) ([]stackObject, bool) {
	const recordSize, maxObjects = 16, 1 << 16
	data := fn.FuncData(pclntab.StackObjects)
	count := s.at(data, 0)
	if count > maxObjects || count > 0 && decode.Slice(data, s.word, count*recordSize) == nil {
		return nil, false
	}
	objects := make([]stackObject, count)
	c := decode.At(data, s.word)
	for i := range objects {
		objects[i].offset = c.Int(4)
		objects[i].size = c.Uint(4)
		// Older releases negate this size to say how the mask is stored.
		pointerSize := c.Int(4)
		objects[i].pointerSize = uint64(max(pointerSize, -pointerSize))
		c.Skip(4)
	}
	return objects, true
}

// framesOf appends the innermost frames of a goroutine, as far as they are
// mapped and up to a limit. It reports whether those are all, by the same test
// as the collector's.
func (in *instant) framesOf(g *g, frames []frame, limit int) ([]frame, bool) {
	if g.moving() {
		return frames, false
	}
	sp := g.sp
	pc := g.pc
	for len(frames) < limit {
		at := in.siteAt(pc)
		if at.function == "runtime.goexit" {
			return frames, sp == in.at(in.copied(g.addr, in.g.size), in.g.topSP)
		}
		if !at.mapped || at.size >= g.bounds.End-sp {
			break
		}
		f := frame{site: at, sp: sp, localsEnd: sp + at.size}
		switch {
		case in.Arch.LR == arch.NoReg:
			pc = in.stackWord(g, f.localsEnd)
			sp = f.localsEnd + in.word
		case at.size > 0:
			pc = in.stackWord(g, sp)
			sp = f.localsEnd
		case len(frames) == 0:
			pc = g.lr
		default:
			return frames, false
		}
		f.argsStart = sp + in.linkSize()
		// On 64-bit machines, the top of a frame has a frame pointer.
		if in.word == 8 && at.size > 0 {
			f.localsEnd -= in.word
		}
		if at.locals.Words*in.word > f.localsEnd-f.sp || f.argsStart+at.args.Words*in.word > g.bounds.End {
			break
		}
		frames = append(frames, f)
	}
	return frames, false
}

// stackWord returns a word of a goroutine's stack, or 0.
func (in *instant) stackWord(g *g, addr uint64) uint64 { return in.at(g.stack, addr-g.stackStart()) }

// pointersOf iterates over the pointers that a frame's maps list.
func (in *instant) pointersOf(g *g, f frame) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		localsStart := f.localsEnd - f.locals.Words*in.word
		for i := range f.locals.Words {
			if f.locals.Live(i) && !yield(in.stackWord(g, localsStart+i*in.word)) {
				return
			}
		}
		for i := range f.args.Words {
			if f.args.Live(i) && !yield(in.stackWord(g, f.argsStart+i*in.word)) {
				return
			}
		}
	}
}
