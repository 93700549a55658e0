package explain

import (
	"regexp"
	"slices"
	"strings"

	"gostack/stack"
)

// MarkFrames sets Own on the frames whose function, file or module a pattern
// matches, and clears it on the others.
func MarkFrames(frames []stack.Frame, own *regexp.Regexp) {
	m := newMatcher(own)
	for i := range frames {
		frames[i].Own = m.frame(&frames[i])
	}
}

// A Reading tells of a profile what a summary tells of a dump: whose code a
// frame is, where a stack waits, and whether it is a runtime's idle thread.
type Reading struct {
	profile *stack.Profile
	code    *code
	// marked is set if the profile's frames say which are the user's.
	marked bool
	places map[int]StackPlace
}

// A StackPlace has the frames that say most of one stack. They are nil if it has none.
type StackPlace struct {
	// Frame is as in a Place.
	Frame *stack.Frame
	// Entry is the function that a goroutine or task was started with.
	Entry *stack.Frame
}

// Read studies the code of a profile.
func Read(p *stack.Profile) *Reading {
	r := &Reading{profile: p, code: newCode(&stack.Process{}), places: map[int]StackPlace{}}
	for _, l := range p.Locations {
		for i := range l.Frames {
			r.code.learn(&l.Frames[i])
			r.marked = r.marked || l.Frames[i].Own
		}
	}
	clear(r.code.origins)
	return r
}

// Origin says whose code a frame of the profile is.
func (r *Reading) Origin(f *stack.Frame) Origin {
	if r.marked {
		return r.code.standing(f)
	}
	return r.code.origin(f)
}

// frames returns a marked copy of the frames of a stack.
func (r *Reading) frames(id int) (frames []stack.Frame) {
	for f := range r.profile.Frames(id) {
		frames = append(frames, *f)
		frames[len(frames)-1].Own = r.Origin(f) == Own
	}
	return frames
}

// place does not let the code remember a copy that is used once.
func (r *Reading) place(frames []stack.Frame) Place {
	defer clear(r.code.places)
	return r.code.place(frames)
}

// Place returns the place of the stack with an id.
func (r *Reading) Place(id int) StackPlace {
	found, known := r.places[id]
	if known {
		return found
	}
	if frames := r.frames(id); len(frames) > 0 {
		place := r.place(frames)
		found.Frame = new(*place.Frame)
		if place.Caller != nil {
			found.Frame = new(*place.Caller)
		}
		found.Entry = new(frames[entryOf(frames)])
	}
	r.places[id] = found
	return found
}

// entryOf returns the index of the outermost frame, but for those that every
// goroutine has. In an interpreted language it prefers the user's own.
func entryOf(frames []stack.Frame) int {
	i := len(frames) - 1
	if slices.ContainsFunc(frames, func(f stack.Frame) bool { return f.Language != "" }) {
		for own := i; own >= 0; own-- {
			if frames[own].Own {
				return own
			}
		}
		return i
	}
	for i > 0 && (frames[i].Function == "runtime.goexit" || strings.Contains(frames[i].Function, ".gowrap")) {
		i--
	}
	return goEntry(frames, i)
}

// Idle reports whether a total is of threads or goroutines that a runtime keeps
// for itself, with nothing to do.
func (r *Reading) Idle(total *stack.Total) bool {
	if r.profile.Runs(total) {
		return false
	}
	frames := r.frames(total.Stack)
	if len(frames) == 0 {
		return false
	}
	a := &Actor{Process: &stack.Process{}, State: total.State, Frames: frames, Place: r.place(frames), code: r.code}
	if total.Syscall != "" {
		a.Wait = &stack.Wait{Syscall: total.Syscall}
	}
	track := r.profile.Threads[total.Thread-1]
	switch {
	case total.InGoroutine, track.Goroutines && slices.ContainsFunc(frames, func(f stack.Frame) bool { return isGo(&f) }):
		// A profile does not record who started a goroutine.
		entry := r.Place(total.Stack).Entry
		a.Goroutine = &stack.Goroutine{Runtime: isGoPlumbing(entry) && entry.Function != "runtime.main"}
	case track.Goroutines:
		a.Task = &stack.TaskGroup{}
	default:
		a.Thread = &stack.Thread{TID: track.TID, Name: track.Name, RuntimeName: track.Name, State: total.State, Frames: frames}
	}
	return isIdle(a)
}
