package explain

import "gostack/stack"

// A language has the rules that explain needs for it. Any of them may be nil.
type language struct {
	// name is the Language of its frames. Compiled languages have none.
	name stack.Language
	// origin says whose code one of its frames is. Without it, all are the user's.
	origin func(f *stack.Frame) Origin
	// idle reports whether an actor is one that the runtime keeps for itself, with
	// nothing to do. It is asked about the actors of every process that are not
	// running and have no frame of the user's, so it must know its own by their frames.
	idle func(a *Actor) bool
	// inherited reports whether an actor's place is in the frames that a fork
	// copied from its parent. Those do not keep it from being idle.
	inherited func(a *Actor) bool
	// test returns the name of the test that an actor is in, or "". It is asked
	// about the actors of every process.
	test func(a *Actor) string
}

var languages = []language{
	golang,
	python,
	java,
	javascript,
	native,
}

func interpretedOrigin(f *stack.Frame) Origin {
	for i := range languages {
		if l := &languages[i]; l.name == f.Language && l.origin != nil {
			return l.origin(f)
		}
	}
	return Own
}

func isIdle(a *Actor) bool {
	// A stopped Go process has no other threads that could show that it is stopped.
	if a.Running() || a.isHeld() {
		return false
	}
	for i := range languages {
		l := &languages[i]
		inOwnCode := a.Place.Origin == Own && (l.inherited == nil || !l.inherited(a))
		if !inOwnCode && l.idle != nil && l.idle(a) {
			return true
		}
	}
	return false
}

func testOf(a *Actor) string {
	for i := range languages {
		if languages[i].test == nil {
			continue
		}
		if name := languages[i].test(a); name != "" {
			return name
		}
	}
	return ""
}
