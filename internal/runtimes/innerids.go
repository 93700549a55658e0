package runtimes

import "sync"

// InnerIDs remembers the id that each thread has for its own process, which is
// slow to get in a container. Ids are reused, so keep it only as long as a list
// of the threads. It is safe for concurrent use.
type InnerIDs struct{ byTID sync.Map }

// Of returns the inner id of a thread.
func (ids *InnerIDs) Of(process Process, tid int) int {
	cached, _ := ids.byTID.Load(tid)
	id, known := cached.(int)
	if !known {
		id = process.Image().Threads.InnerID(tid)
		ids.byTID.Store(tid, id)
	}
	return id
}
