package history

import (
	"slices"
	"unsafe"

	"gostack/stack"
)

// A Stack never changes. Equal stacks are the same one only within a generation.
type Stack struct {
	locations []*location
	End       stack.End
}

type location struct {
	// module is nil for kernel and generated code.
	module *stack.Module
	frames []stack.Frame
}

// Frames returns a copy of the frames, innermost first.
func (s *Stack) Frames() []stack.Frame {
	frames := make([]stack.Frame, 0, len(s.locations))
	for _, l := range s.locations {
		frames = append(frames, l.frames...)
	}
	return frames
}

// All yields the frames, innermost first. They must not be changed.
func (s *Stack) All(yield func(*stack.Frame) bool) {
	for _, l := range s.locations {
		for i := range l.frames {
			if !yield(&l.frames[i]) {
				return
			}
		}
	}
}

func (s *Stack) modules() []stack.Module {
	var modules []stack.Module
	for _, l := range s.locations {
		if l.module != nil && !slices.Contains(modules, *l.module) {
			modules = append(modules, *l.module)
		}
	}
	return modules
}

func (h *History) addLocation(from *stack.Location) {
	l := &location{frames: from.Frames}
	if from.Module != 0 {
		l.module = h.modules[from.Module-1]
	}
	h.locations = append(h.locations, l)
	h.next.bytes += int(unsafe.Sizeof(*l)) + len(l.frames)*int(unsafe.Sizeof(stack.Frame{}))
}

func (h *History) addStack(from *stack.Path) {
	s := &Stack{locations: make([]*location, len(from.Locations)), End: from.End}
	for i, id := range from.Locations {
		s.locations[i] = h.locations[id-1]
	}
	h.stacks = append(h.stacks, s)
	h.next.bytes += int(unsafe.Sizeof(*s)) + len(s.locations)*int(unsafe.Sizeof(s))
}
