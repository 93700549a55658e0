package explain

import (
	"slices"

	"gostack/stack"
)

// A Place is the one frame that says best where a stack is.
type Place struct {
	// Frame is nil for a stack without frames.
	Frame  *stack.Frame
	Origin Origin
	// Under is set if Frame only stands in for a function inward of it, which
	// has no name or says nothing.
	Under bool
	// Wrapper and Caller are further out. They are set if Frame only wraps a wait.
	Wrapper, Caller *stack.Frame
	// Called is the named function that Frame has called, if there is one.
	Called *stack.Frame
	// Depth is how many frames the stack has, if the frame's function recurses.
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
	place.Under = place.index != best || slices.ContainsFunc(frames[:best], func(f stack.Frame) bool {
		return f.Function == "" && f.Module == place.Frame.Module && place.Frame.Language == ""
	})
	place.Wrapper, place.Caller = c.callers(frames, &place)
	place.Called = calledBy(frames, place.index)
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
	// A native method of Java's has no line, and the function that is its body may have.
	case f.Language == stack.Java && f.Line == 0:
		return merit + 1
	case f.Language != "", c.javaHome != "" && f.Own && f.Line != 0:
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
		if isGo(f) && !isGoPlumbing(f) {
			return i
		}
	}
	return otherwise
}

// calledBy returns the next frame inward in the same language, unless it has no name.
func calledBy(frames []stack.Frame, caller int) *stack.Frame {
	for i := caller - 1; i >= 0; i-- {
		if f := &frames[i]; f.Language == frames[caller].Language {
			if f.Function == "" || f.Signal || f.Omitted > 0 {
				return nil
			}
			return f
		}
	}
	return nil
}

func recursionDepth(frames []stack.Frame, of *stack.Frame) int {
	var calls, depth int
	for i := range frames {
		depth += max(frames[i].Omitted, 1)
		if of.Function != "" && frames[i].Function == of.Function && frames[i].File == of.File {
			calls++
		}
	}
	if calls < leastRecursion {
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
