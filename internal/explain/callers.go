package explain

import (
	"slices"
	"strings"

	"gostack/stack"
)

// Programs wrap their waits, so that very different waits end in one function,
// such as WaitEventSetWait or Mutex::Lock. Only its callers tell them apart.

// waitingWords are those of which the names of such functions are made.
var waitingWords = []string{"wait", "sleep", "poll", "lock", "mutex", "cond", "futex", "read", "recv", "accept"}

// isWrapper reports whether a function seems to do nothing but wait for its caller.
// A frame that shows the user's own line says enough, unless its name is only such a word.
func isWrapper(f *stack.Frame) bool {
	name, _, _ := strings.Cut(strings.ToLower(f.Function), "<")
	if f.Own && f.File != "" {
		name = name[strings.LastIndexAny(name, ":.")+1:]
		return slices.Contains(waitingWords, name) || containsAny(name, "mutex", "cond_")
	}
	name = name[strings.LastIndex(name, "/")+1:]
	return containsAny(withoutLookalikes(name), waitingWords...)
}

// withoutLookalikes removes the common words that only contain one of waitingWords.
func withoutLookalikes(name string) string {
	for _, word := range []string{"thread", "block", "clock", "second", "ready"} {
		name = strings.ReplaceAll(name, word, "")
	}
	return name
}

// callers returns the outermost of the wrappers around a place, and the function
// that called it. They are nil where there is none.
func (c *code) callers(frames []stack.Frame, place *Place) (wrapper, caller *stack.Frame) {
	if place.Origin == Runtime || place.Frame.Language != "" || !isWrapper(place.Frame) {
		return nil, nil
	}
	for i := place.index + 1; i < len(frames); i++ {
		f := &frames[i]
		switch {
		case f.Function == "" || f.Function == place.Frame.Function || c.standing(f) < place.Origin:
		case isWrapper(f):
			wrapper = f
		default:
			return wrapper, f
		}
	}
	return wrapper, nil
}
