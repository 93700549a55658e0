package output

import (
	"cmp"
	"slices"

	"gostack/internal/explain"
	"gostack/stack"
)

// leakText words a leak as one escaped sentence.
func (n naming) leakText(v *explain.Verdict) string {
	g := v.Parties[0]
	subject := n.subject(g)
	if creator := v.Leak.CreatedBy; creator != nil && hasTwin(g.Process, v.Leak) {
		subject += ", started by " + placeText(creator) + ","
	}
	return subject + " can never wake: " + clip(Escape(leakReason(v.Leak)), longestWait)
}

// hasTwin reports whether another leak has the same stack, so that only their creators tell them apart.
func hasTwin(p *stack.Process, leak *stack.Leak) bool {
	// This bounds the work for a process with very many leaks.
	const mostCompared = 1000
	for i := range p.Leaks[:min(len(p.Leaks), mostCompared)] {
		other := &p.Leaks[i]
		if other != leak && slices.EqualFunc(other.Frames, leak.Frames, samePlace) {
			return true
		}
	}
	return false
}

func samePlace(a, b stack.Frame) bool { return a.Function == b.Function && a.Line == b.Line }

// endlessWaits words the waits that have no object, by the runtime's reason for them.
var endlessWaits = map[string]string{
	"chan receive (nil chan)": "a nil channel",
	"chan send (nil chan)":    "a nil channel",
	"select (no cases)":       "a select with no cases",
}

func leakReason(leak *stack.Leak) string {
	subject := func(verb string) string {
		if len(leak.IDs) == 1 {
			return "it " + verb + "s"
		}
		return "they " + verb
	}
	if object, endless := endlessWaits[leak.State]; endless {
		return subject("wait") + " on " + object
	}
	const unreachable = "nothing else can reach "
	if leak.Wait == nil {
		return unreachable + "what " + subject("wait") + " on"
	}
	w := leak.Wait
	switch w.Kind {
	case stack.WaitSend:
		return unreachable + "the " + cmp.Or(w.Type, "channel") + " that " + subject("send") + " to"
	case stack.WaitReceive:
		return unreachable + "the " + cmp.Or(w.Type, "channel") + " that " + subject("receive") + " from"
	case stack.WaitSelect:
		return unreachable + "any channel that " + subject("select") + " on"
	}
	return unreachable + "the " + cmp.Or(w.Type, string(w.Kind), "object") + " that " + subject("wait") + " for"
}

func leakObject(leak *stack.Leak, pid int) string {
	if leak.WaitsFor == "" && leak.Wait != nil {
		return WaitObject(leak.Wait, pid)
	}
	return cmp.Or(leak.WaitsFor, endlessWaits[leak.State], leak.State)
}

// wordedLeaks returns a copy of a process's leaks with their words, for saving.
func wordedLeaks(p *stack.Process) []stack.Leak {
	var leaks []stack.Leak
	for _, leak := range p.Leaks {
		leak.WaitsFor = leakObject(&leak, p.PID)
		leak.Wait = wordedWait(leak.Wait, p.PID)
		leaks = append(leaks, leak)
	}
	return leaks
}

// LeakSummaries returns each leak of a process as a sentence, for the formats that have only notes.
func LeakSummaries(p *stack.Process) []string {
	var sentences []string
	for i := range p.Leaks {
		leak := &p.Leaks[i]
		sentences = append(sentences, goroutineIDs(leak.IDs)+" can never wake: "+leakReason(leak))
	}
	return sentences
}

// leakSearch says what a search for leaks cost, and so shows that there was one.
func (p *printer) leakSearch(process *stack.Process) {
	search := process.LeakSearch
	if search == nil {
		return
	}
	text := "searched " + size(search.CopiedBytes) + " for leaks"
	if search.PauseUS > 0 {
		text += ", with all threads held for " + microseconds(search.PauseUS)
	}
	leaked := 0
	for _, leak := range process.Leaks {
		leaked += len(leak.IDs)
	}
	found := "none"
	if leaked > 0 {
		found = count(leaked, "goroutine")
	}
	p.note(text, ": found ", found)
}
