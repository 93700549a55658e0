package output

import (
	"cmp"

	"gostack/internal/explain"
	"gostack/stack"
)

// leakText words a leak as one escaped sentence.
func (n naming) leakText(v *explain.Verdict) string {
	g := v.Parties[0]
	return n.subject(g) + " can never wake: " + clip(Escape(leakReason(v.Leak, g.Process.PID)), longestWait)
}

func leakReason(leak *stack.Leak, pid int) string {
	return "nothing that can run reaches " + leakObject(leak, pid)
}

func leakObject(leak *stack.Leak, pid int) string {
	if leak.WaitsFor == "" && leak.Wait != nil {
		return WaitObject(leak.Wait, pid)
	}
	return cmp.Or(leak.WaitsFor, "the object of the wait")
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
