package cpython

import "gostack/internal/runtimes"

// Bounds on the lists of interpreters and of their thread states.
const (
	maxInterpreters = 1 << 12
	maxStates       = 1 << 17
)

// A threadState is an interpreter's record of one thread. A thread has one for
// each interpreter that it has entered.
type threadState struct {
	addr, interp uint64
	// ident is the thread's pthread_t, by which Python knows it.
	ident uint64
	// innerID is the thread's id as the process knows it, or 0.
	innerID int
}

// A census lists the interpreters and thread states of one moment. It is safe for concurrent use.
type census struct {
	interpreters []uint64
	states       []threadState
	// byThread has the states of each inner id, those of newer interpreters first.
	byThread map[int][]threadState
	// whole is set if no list was seen in the middle of a change, or damaged.
	whole    bool
	innerIDs runtimes.InnerIDs
}

// takeCensus reads the lists, again if they changed meanwhile.
func (m *memory) takeCensus() *census {
	const attempts = 3
	var c *census
	for range attempts {
		c = &census{byThread: map[int][]threadState{}, whole: true}
		m.listInterpreters(c)
		if c.whole {
			break
		}
		m.forget()
	}
	return c
}

func (m *memory) listInterpreters(c *census) {
	seen := map[uint64]bool{}
	for interp := m.pointer(m.runtime, runtimeInterpreters); interp != 0; interp = m.pointer(interp, interpNext) {
		if seen[interp] || len(seen) == maxInterpreters {
			c.whole = false
			return
		}
		seen[interp] = true
		c.interpreters = append(c.interpreters, interp)
		m.listStates(c, interp)
	}
}

func (m *memory) listStates(c *census, interp uint64) {
	var previous uint64
	for addr := m.pointer(interp, interpThreads); addr != 0; addr = m.pointer(addr, threadNext) {
		// The link back also shows a circle.
		if m.pointer(addr, threadInterp) != interp || m.pointer(addr, threadPrevious) != previous || len(c.states) == maxStates {
			c.whole = false
			return
		}
		state := threadState{addr: addr, interp: interp, ident: m.pointer(addr, threadIdent)}
		state.innerID = m.innerIDOf(state)
		c.states = append(c.states, state)
		c.byThread[state.innerID] = append(c.byThread[state.innerID], state)
		previous = addr
	}
}

// stands reports whether a state is still that of its thread.
func (m *memory) stands(state threadState) bool {
	return m.pointer(state.addr, threadInterp) == state.interp && m.pointer(state.addr, threadIdent) == state.ident
}

// innerIDOf prefers the C library's record to Python's, which is there only
// from 3.11, and is stale after a fork that Python was not told of.
func (m *memory) innerIDOf(state threadState) int {
	if id, known := m.glibcID(state.ident); known {
		return id
	}
	if m.minor >= 11 {
		return int(int32(m.pointer(state.addr, threadNativeID)))
	}
	return m.muslID(state.ident)
}

// idOffsets says where a pthread_t's descriptor has the thread's id.
var idOffsets = map[string]struct{ glibc, musl uint64 }{
	"amd64": {0x2d0, 48},
	"386":   {0x68, 24},
	"arm64": {0xd0, 32},
	"arm":   {0x68, 16},
}

// glibcID returns the id in a descriptor of glibc's, or false if it is none. It
// is 0 once the thread has ended. The id is followed by the head of the list of
// robust mutexes, which has the distance from a mutex's link to its lock word.
func (m *memory) glibcID(ident uint64) (int, bool) {
	at := ident + idOffsets[m.arch].glibc
	signed := func(offset uint64) int { return int(int32(m.unsigned(at+offset, 4))) }
	if m.word == 8 {
		return max(signed(0), 0), signed(24) == -32
	}
	// Old versions have the process's id after the thread's.
	return max(signed(0), 0), signed(8) == -20 || signed(12) == -20
}

// muslID returns the id in a descriptor of musl's, which starts with its own address, or 0.
func (m *memory) muslID(ident uint64) int {
	if m.wordAt(ident) != ident {
		return 0
	}
	return int(int32(m.unsigned(ident+idOffsets[m.arch].musl, 4)))
}
