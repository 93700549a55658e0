package output

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gostack/stack"
)

// runtimeObjectText words the things that a language runtime keeps, or returns "".
func runtimeObjectText(r *stack.Resource) string {
	switch r.Kind {
	case stack.WaitSend:
		return "room in " + channelText(r)
	case stack.WaitReceive:
		if r.RemainingNS != 0 {
			return "a timer with " + timeLeft(r)
		}
		return "a value from " + channelText(r)
	case stack.WaitSelect:
		return casesText(r)
	case stack.WaitGroup:
		if r.Count != 0 {
			return memoryObjectText(r) + " (count " + strconv.Itoa(r.Count) + ")"
		}
	case stack.WaitRWLock:
		if r.Count != 0 {
			return memoryObjectText(r) + " (" + count(r.Count, "reader") + ")"
		}
	case stack.WaitMonitor:
		return "the monitor of " + javaObjectText(r)
	case stack.WaitNotify:
		return "a notify on " + javaObjectText(r)
	case stack.WaitPark:
		if r.Type == "" {
			return "an unpark"
		}
	case stack.WaitClassInit:
		return "the static initialiser of " + cmp.Or(r.Type, "a class")
	case stack.WaitSafepoint:
		return "a safepoint"
	case stack.WaitNonDaemons:
		return "the end of all threads but daemons"
	case stack.WaitSleep:
		if r.RemainingNS != 0 {
			return plainSleep + " with " + timeLeft(r)
		}
	}
	return ""
}

// javaObjectText words an object that has a monitor. Where it has a name, its class would add little.
func javaObjectText(r *stack.Resource) string {
	switch {
	case r.Variable != "":
		return r.Variable
	case r.Type == "":
		return "an object"
	}
	return memoryObjectText(r)
}

func channelText(r *stack.Resource) string {
	switch {
	case r.Address == 0:
		return memoryObjectText(r)
	case r.Capacity == 0:
		return memoryObjectText(r) + " (unbuffered)"
	}
	return memoryObjectText(r) + " (length " + strconv.FormatUint(r.Length, 10) + ", capacity " + strconv.FormatUint(r.Capacity, 10) + ")"
}

func casesText(r *stack.Resource) string {
	var parts []string
	for i := range r.Cases {
		parts = append(parts, resourceText(&r.Cases[i].Resource))
	}
	if r.Unlisted > 0 {
		parts = append(parts, count(r.Unlisted, "more case"))
	}
	return cmp.Or(strings.Join(parts, "; or "), "a select")
}

// timeLeft gives no more digits than the reading of a moving process has.
func timeLeft(r *stack.Resource) string {
	words := func(ns int64) string {
		left := time.Duration(ns)
		if left >= 10*time.Second {
			return left.Round(time.Second).String()
		}
		return left.Round(time.Millisecond).String()
	}
	least := words(r.RemainingNS)
	if most := words(r.MostRemainingNS); r.MostRemainingNS != 0 && most != least {
		return least + " to " + most + " left"
	}
	return least + " left"
}

// manyObjectsText words the wait of a group whose members wait on several objects.
func manyObjectsText(w *stack.Wait) string {
	many := strconv.Itoa(w.Objects) + " different "
	switch w.Kind {
	case stack.WaitSelect:
		if len(w.Cases) == 0 {
			return many + "sets of channels"
		}
		return many + "sets of channels, each for " + casesText(&w.Resource)
	case stack.WaitSend:
		return "room in " + many + "channels, each a " + cmp.Or(w.Type, "chan")
	case stack.WaitReceive:
		if w.RemainingNS != 0 {
			return many + "timers with " + timeLeft(&w.Resource)
		}
		return "values from " + many + "channels, each a " + cmp.Or(w.Type, "chan")
	case stack.WaitSocket:
		sockets := many + strings.TrimSpace(w.Protocol+" sockets")
		if w.Remote != "" {
			return sockets + " to " + w.Remote
		}
		if w.Local != "" {
			return sockets + " on " + w.Local
		}
		return sockets
	case stack.WaitPipeData:
		return "data in " + many + "pipes"
	case stack.WaitPipeRoom:
		return "room in " + many + "pipes"
	case stack.WaitMonitor:
		return "the monitors of " + many + "objects"
	case stack.WaitNotify:
		return "notifies on " + many + "objects"
	case stack.WaitExit:
		if w.Type == "Task" {
			return "the exits of " + many + "tasks"
		}
		return "the exits of " + many + "processes or threads"
	}
	return many + "objects, each a " + cmp.Or(w.Type, memoryNouns[w.Kind], string(w.Kind))
}

// timeoutText returns what follows a wait's object if a timeout will end the
// wait, unless the object's own words say so.
func timeoutText(w *stack.Wait) string {
	isTimer := func(c stack.Wait) bool { return c.Kind == stack.WaitReceive && c.RemainingNS != 0 }
	switch {
	case !w.Timed || isSleep(w) || isTimer(*w) || slices.ContainsFunc(w.Cases, isTimer):
		return ""
	case w.RemainingNS != 0:
		return ", with a timeout that has " + timeLeft(&w.Resource)
	}
	return ", with a timeout"
}
