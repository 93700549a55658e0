package explain

import (
	"strings"

	"gostack/stack"
)

// A Place is the one frame that says best where a stack is.
type Place struct {
	// Frame is nil for a stack without frames.
	Frame  *stack.Frame
	Origin Origin
	// Depth is how many calls of the frame's function the stack has, if it recurses.
	Depth int
	index int
}

// leastRecursion is the number of calls from which a repetition is folded.
const leastRecursion = 4

// place chooses the innermost of the user's frames. Where there is none it falls
// back to the executable's frames, to those of libraries, and then to any.
func (c *code) place(frames []stack.Frame) Place {
	if len(frames) == 0 {
		return Place{}
	}
	id := idOf(frames)
	if place, known := c.places[id]; known {
		return place
	}
	best := 0
	bestMerit := c.merit(&frames[0])
	for i := 1; i < len(frames); i++ {
		if merit := c.merit(&frames[i]); merit > bestMerit {
			best = i
			bestMerit = merit
		}
	}
	place := Place{Origin: c.standing(&frames[best]), index: best}
	if place.Origin == Runtime && isGo(&frames[best]) {
		place.index = goEntry(frames, best)
	}
	place.Frame = &frames[place.index]
	place.Depth = recursionDepth(frames, place.Frame)
	c.places[id] = place
	return place
}

// merit ranks frames by origin. Among equals, a language's frame beats a native
// one, and a name beats none.
func (c *code) merit(f *stack.Frame) int {
	const steps = 3
	merit := steps * int(c.standing(f))
	switch {
	case f.Language != "":
		return merit + 2
	case f.Function != "" && !f.Signal:
		return merit + 1
	}
	return merit
}

// goEntry finds the function that a goroutine of the standard library was started
// with, since all their innermost frames are alike.
func goEntry(frames []stack.Frame, otherwise int) int {
	for i := len(frames) - 1; i >= 0; i-- {
		f := &frames[i]
		if isGo(f) && !strings.HasPrefix(f.Function, "runtime.") && !strings.Contains(f.Function, ".gowrap") {
			return i
		}
	}
	return otherwise
}

func recursionDepth(frames []stack.Frame, of *stack.Frame) int {
	depth := 0
	for i := range frames {
		if of.Function != "" && frames[i].Function == of.Function && frames[i].File == of.File {
			depth++
		}
	}
	if depth < leastRecursion {
		return 0
	}
	return depth
}

// A placeKey is equal for the same place, in whichever process.
type placeKey struct {
	frameName
	line int
	// offset is set only where there is no name.
	offset  stack.Address
	guessed bool
}

func keyOf(f *stack.Frame) placeKey {
	if f == nil {
		return placeKey{}
	}
	key := placeKey{frameName: nameOf(f), line: f.Line, guessed: f.Guessed}
	if f.Function == "" {
		key.offset = f.Offset
	}
	return key
}
