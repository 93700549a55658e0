package vmstructs

import "slices"

// maxThreads is more than Linux lets a process have by default.
const maxThreads = 1 << 17

// earlyThreads is the most JavaThreads that a VM has before it runs Java.
const earlyThreads = 2

// A Thread is a JavaThread. The VM's own threads, such as the collector's, are not.
type Thread struct {
	Addr uint64
	// TID is the id by which the process itself knows the thread.
	TID int
}

type threads struct {
	// Up to Java 11 they are chained, and later in an array.
	first, next         Field
	list, length, array Field
	osThread, tid       Field
	// count is their number, and object leads to a thread's java.lang.Thread.
	count, object Field
}

func findThreads(need *Needs) threads {
	l := threads{osThread: need.Field("JavaThread::_osthread"), tid: need.Field("OSThread::_thread_id")}
	l.count = need.Tables.Field("Threads::_number_of_threads")
	l.object = need.Field("JavaThread::_threadObj")
	l.first = need.Tables.Field("Threads::_thread_list")
	if l.first.Found {
		l.next = need.Field("JavaThread::_next")
		return l
	}
	l.list = need.Field("ThreadsSMRSupport::_java_thread_list")
	l.length = need.Field("ThreadsList::_length")
	l.array = need.Field("ThreadsList::_threads")
	return l
}

// TID returns the id of a JavaThread, or 0. It reads only the few bytes that it needs.
func (t *Tables) TID(read Read, thread uint64) int {
	return int(int32(read.Get(read.Get(thread, t.threads.osThread), t.threads.tid)))
}

// Started reports whether the VM has begun to run Java, and still has a thread.
// Its first thread is listed earlier, while the interpreter is still being
// generated, but gets a Java object only by running Java.
func (t *Tables) Started(read Read) bool {
	switch count := read.Static(t.threads.count); {
	case count == 0:
		return false
	case count > earlyThreads:
		return true
	}
	addrs, _ := t.threads.addresses(read)
	return slices.ContainsFunc(addrs, func(thread uint64) bool { return read.Get(thread, t.threads.object) != 0 })
}

// Threads lists the JavaThreads. whole is false if the list is broken, or kept changing.
func (t *Tables) Threads(read Read) (list []Thread, whole bool) {
	const attempts = 4
	for i := 0; i < attempts && !whole; i++ {
		var addrs []uint64
		addrs, whole = t.threads.addresses(read)
		list = list[:0]
		for _, addr := range addrs {
			list = append(list, Thread{Addr: addr, TID: t.TID(read, addr)})
		}
	}
	return list, whole
}

func (l *threads) addresses(read Read) (addrs []uint64, whole bool) {
	if l.first.Found {
		return l.chained(read)
	}
	return l.listed(read)
}

func (l *threads) chained(read Read) (addrs []uint64, whole bool) {
	seen := map[uint64]bool{}
	for addr := read.Static(l.first); addr != 0; addr = read.Get(addr, l.next) {
		// A thread that has ended may lead anywhere.
		if seen[addr] || len(addrs) == maxThreads || read.Get(addr, l.osThread) == 0 {
			return addrs, false
		}
		seen[addr] = true
		addrs = append(addrs, addr)
	}
	return addrs, true
}

func (l *threads) listed(read Read) (addrs []uint64, whole bool) {
	list := read.Static(l.list)
	length := read.Get(list, l.length)
	if length > maxThreads {
		return nil, false
	}
	array := read.Bytes(read.Get(list, l.array), length*Word)
	for at := 0; at < len(array); at += Word {
		addrs = append(addrs, Field{Offset: uint64(at), Size: Word}.In(array))
	}
	// A list is never changed, but replaced and then freed.
	return addrs, uint64(len(addrs)) == length && read.Static(l.list) == list
}
