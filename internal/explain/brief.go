package explain

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"gostack/stack"
)

// A BriefStack is what some actors' stacks have in common once only the user's
// frames, and the call that they wait in, are left.
type BriefStack struct {
	Actors []*Actor
	// Members counts the threads, goroutines or tasks.
	Members int
	Frames  []BriefFrame
}

// A BriefFrame is a frame with its number in the whole stack.
type BriefFrame struct {
	*stack.Frame
	Number int
	// Repeats is set on the last frame of a recursion: the Period frames up to
	// this one come that many more times.
	Period, Repeats int
}

// Brief returns each distinct stack of a marked dump once, the most frequent
// first. It leaves out the idle threads and goroutines of runtimes.
func Brief(s *stack.Snapshot) []*BriefStack {
	type key struct {
		thread, task  bool
		state, frames string
		end           stack.End
	}
	type reduction struct {
		frames []BriefFrame
		key    string
	}
	var stacks []*BriefStack
	byKey := map[key]*BriefStack{}
	reduced := map[stackID]reduction{}
	for _, a := range newCast(s, nil).actors {
		if isIdle(a) {
			continue
		}
		r, known := reduced[idOf(a.Frames)]
		if !known {
			r.frames = fold(a.briefFrames())
			r.key = briefKey(r.frames)
			reduced[idOf(a.Frames)] = r
		}
		k := key{thread: a.Thread != nil, task: a.Task != nil, frames: r.key, end: a.End}
		if a.Thread == nil {
			k.state = a.State
		}
		b := byKey[k]
		if b == nil {
			b = &BriefStack{Frames: r.frames}
			byKey[k] = b
			stacks = append(stacks, b)
		}
		b.Actors = append(b.Actors, a)
		b.Members += a.Count()
	}
	slices.SortStableFunc(stacks, func(a, b *BriefStack) int { return cmp.Compare(b.Members, a.Members) })
	return stacks
}

// briefFrames keeps the frames that are as close to the user as any in the
// stack, and the call that the innermost of them made.
func (a *Actor) briefFrames() []BriefFrame {
	place := a.Place.Frame
	wanted := func(f *stack.Frame) bool {
		switch {
		case a.Place.Origin == Runtime && isGo(place):
			return isGo(f) && !isGoPlumbing(f) || f == place
		case a.Place.Origin == Runtime && place.Language != "":
			return f.Language != ""
		case f.Function == "" && f.Module == place.Module && place.Language == "":
			// Only their names are missing.
			return true
		}
		return a.code.standing(f) == a.Place.Origin
	}
	var frames []BriefFrame
	var called BriefFrame
	number := 0
	for i := range a.Frames {
		f := BriefFrame{Frame: &a.Frames[i], Number: number}
		number += max(f.Omitted, 1)
		switch {
		case len(frames) > 0 && (f.Omitted > 0 || f.Signal):
			frames = append(frames, f)
		case f.Omitted == 0 && wanted(f.Frame):
			if len(frames) == 0 && called.Frame != nil {
				frames = append(frames, called)
			}
			frames = append(frames, f)
		// An interpreter's own frames lie between a script's and what it called.
		case called.Frame == nil || f.Language != "" || place.Language == "" && f.Omitted == 0:
			called = f
		}
	}
	return frames
}

// isGoPlumbing reports whether a Go frame is one that nearly every goroutine has.
func isGoPlumbing(f *stack.Frame) bool {
	return strings.HasPrefix(f.Function, "runtime.") || strings.Contains(f.Function, ".gowrap")
}

// fold replaces each recursion with its first round.
func fold(frames []BriefFrame) []BriefFrame {
	var folded []BriefFrame
	for len(frames) > 0 {
		period, rounds := recursionAt(frames)
		folded = append(folded, frames[:period]...)
		if rounds > 1 {
			last := &folded[len(folded)-1]
			last.Period = period
			last.Repeats = rounds - 1
		}
		frames = frames[period*rounds:]
	}
	return folded
}

// recursionAt finds the repetition that covers the most of the first frames.
// Where there is none, that is one round of one frame.
func recursionAt(frames []BriefFrame) (period, rounds int) {
	const longestPeriod = 16
	period = 1
	rounds = 1
	for p := 1; p <= longestPeriod; p++ {
		end := p
		for end < len(frames) && keyOf(frames[end].Frame) == keyOf(frames[end-p].Frame) {
			end++
		}
		if n := end / p; n >= leastRecursion && n*p > period*rounds {
			period = p
			rounds = n
		}
	}
	return period, rounds
}

func briefKey(frames []BriefFrame) string {
	var key []byte
	for _, f := range frames {
		key = appendKey(key, f.Frame)
		key = binary.AppendUvarint(key, uint64(f.Repeats))
	}
	return string(key)
}

func appendKey(key []byte, f *stack.Frame) []byte {
	place := keyOf(f)
	for _, text := range []string{string(place.language), place.function, place.file, place.module} {
		key = binary.AppendUvarint(key, uint64(len(text)))
		key = append(key, text...)
	}
	key = binary.AppendVarint(key, int64(place.line))
	key = binary.AppendUvarint(key, uint64(place.offset))
	if place.guessed {
		return append(key, 1)
	}
	return append(key, 0)
}
