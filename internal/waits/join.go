package waits

import (
	"gostack/internal/format/decode"
	"gostack/stack"
)

// join describes a wait for the end of a thread, or returns nil for any other.
// A futex's value alone never names the thread: in a PID namespace, small
// numbers are ids too.
func (a *Analysis) join(p *Process, t *Thread, f futexCall, memory words) *wait {
	if !f.waitsForValue() || f.expected == 0 {
		return nil
	}
	named := t.in("pthread_join", "pthread_clockjoin", "pthread_timedjoin", "6thread4join")
	id := 0
	switch {
	case memory.at(0) != f.expected:
		// The thread has just ended.
	case !f.private:
		id = p.glibcThread(f, memory)
	case named && f.operation == futexWait && !t.in("lll_lock_wait", "pthread_mutex_", "pthread_cond_"):
		// musl waits on the thread's state, two words after its id.
		id = int(memory.at(-8))
	}
	exit := stack.Resource{Kind: stack.WaitExit}
	if id != 0 {
		if tid := a.liveThread(p, id); tid != 0 {
			return heldBy(exit, a.party(p.PID, tid))
		}
	}
	if named && !f.private {
		return on(exit)
	}
	return nil
}

// glibcThread returns the id of the thread whose descriptor has the futex as
// the word that the kernel clears at its exit, or 0.
//
// In glibc's descriptor the id is followed by the head of the list of robust
// mutexes, which has a constant in it. Later come a block of thread-specific
// data and a table whose first entry points to that block. Up to 2.42 the futex
// is the id itself. From 2.43 it is a state, a little past that table.
func (p *Process) glibcThread(f futexCall, memory words) int {
	const (
		exiting, joinable = 1, 2
		blockWords        = 64
		tableWords        = 32
		// stateSlack bounds the bytes between the table and the state.
		stateSlack = 64
	)
	word := uint64(p.Image.Arch().Word)
	// The constant is the distance from a mutex's link to its lock word.
	constant, constantAt, blockAt := int32(-32), uint64(24), uint64(64)
	if word == 4 {
		constant, constantAt, blockAt = -20, 8, 32
	}
	// Old 32-bit versions have the process's id after the thread's.
	if int32(memory.at(int(constantAt))) == constant || word == 4 && int32(memory.at(int(constantAt)+4)) == constant {
		return int(f.expected)
	}
	if f.expected != exiting && f.expected != joinable {
		return 0
	}
	size := blockAt + (blockWords+tableWords)*word + stateSlack
	start := f.addr&^(word-1) - size
	data := p.read(start, int(size))
	for id := uint64(0); id <= stateSlack; id += word {
		block := id + blockAt
		pointsToBlock := decode.Uint(data, block+blockWords*word, int(word)) == start+block
		if pointsToBlock && int32(decode.Uint(data, id+constantAt, 4)) == constant {
			return int(decode.Uint(data, id, 4))
		}
	}
	return 0
}
