package cpython

import (
	"iter"
	"time"
)

// renamePeriod is how often a profile looks for new names of threads.
const renamePeriod = time.Second

// threadNames caches the names of threads.
type threadNames struct {
	// census is the one that the names go with.
	census  *census
	read    time.Time
	byIdent map[uint64]string
}

// threadName returns the name that the threading module has for a thread, or "".
func (p *plug) threadName(r *reading) string {
	c := p.census.Load()
	name, named := p.names.byIdent[r.state.ident]
	// A new thread registers itself a moment after it has started.
	starting := !named && len(r.frames) > 0 && r.frames[len(r.frames)-1].in("threading.py")
	if p.names.census == c && time.Since(p.names.read) < renamePeriod && !starting {
		return name
	}
	m := p.look()
	defer m.forget()
	p.names = threadNames{census: c, read: time.Now(), byIdent: map[uint64]string{}}
	// The main interpreter is the last, so its names stand.
	for ident, thread := range m.threadObjects(c) {
		p.names.byIdent[ident], _ = m.text(m.attribute(thread, "_name"))
	}
	return p.names.byIdent[r.state.ident]
}

// threadObjects iterates over the ident and the threading.Thread of each thread that has one.
func (m *memory) threadObjects(c *census) iter.Seq2[uint64, uint64] {
	return func(yield func(ident, thread uint64) bool) {
		for _, interp := range c.interpreters {
			active := m.attribute(m.module(interp, "threading"), "_active")
			for key, thread := range m.entries(m.asDict(active)) {
				if ident, ok := m.natural(key); ok && !yield(ident, thread) {
					return
				}
			}
		}
	}
}
