package goroutine

import (
	"fmt"

	"gostack/internal/format/decode"
)

// These offsets in the types of package sync are the same in every release and
// on every architecture. A program need not have descriptors for those types.
const (
	mutexSemaphore     = 4
	writerSemaphore    = 8
	waitGroupSemaphore = 8
	// ReaderSemaphore is in an RWMutex, which starts with its writers' Mutex.
	ReaderSemaphore = 12
	// OnceMutex is the mutex that a Once holds while its function runs.
	OnceMutex = 4
)

// A Cond has its Locker, a list of waiters, and then its own address.
func (p *Program) condSelf() uint64 { return 5*p.word() + 8 }

// checkSyncTypes compares those offsets with whichever descriptors there are.
func (r *Runtime) checkSyncTypes() error {
	expected := []struct {
		name, field string
		offset      uint64
	}{
		{"sync.Mutex", "sema", mutexSemaphore},
		{"sync.RWMutex", "writerSem", writerSemaphore},
		{"sync.RWMutex", "readerSem", ReaderSemaphore},
		{"sync.WaitGroup", "sema", waitGroupSemaphore},
		{"sync.Once", "m", OnceMutex},
	}
	for _, want := range expected {
		for _, f := range r.TypeNamed(want.name, KindStruct).Fields() {
			if f.Name == want.field && f.Offset != want.offset {
				return fmt.Errorf("its %s.%s is not where Go 1.18 to 1.27 have it", want.name, want.field)
			}
		}
	}
	return nil
}

// onSemaphore returns the object that has a semaphore in it.
func (w *Waits) onSemaphore(kind BlockKind, semaphore uint64) (Block, error) {
	if err := w.syncTypes(); err != nil {
		return Block{}, err
	}
	block := Block{Kind: kind, Addr: semaphore}
	switch kind {
	case OnMutex, OnWriteLock:
		block.Addr -= mutexSemaphore
	case OnOnce:
		block.Addr -= OnceMutex + mutexSemaphore
	case OnReaders:
		block.Addr -= writerSemaphore
	case OnReadLock:
		block.Addr -= ReaderSemaphore
	case OnWaitGroup:
		return w.onWaitGroup(semaphore), nil
	}
	return block, nil
}

func (w *Waits) onCond(r *Reading, site Site, callerSP uint64) (Block, error) {
	for _, offset := range site.pointers {
		cond, _ := r.Word(callerSP + offset)
		if data := w.bytes(cond, w.condSelf()+w.word()); w.at(data, w.condSelf()) == cond+w.condSelf() {
			return Block{Kind: OnCond, Addr: cond, Locker: w.at(data, w.word())}, nil
		}
	}
	return Block{}, fmt.Errorf("the sync.Cond of goroutine %d is damaged", r.ID)
}

func (w *Waits) onWaitGroup(semaphore uint64) Block {
	start := semaphore - waitGroupSemaphore
	state := start
	// Before Go 1.20, the semaphore comes first where that aligns the state.
	if semaphore%8 != 0 {
		start = semaphore
		state = semaphore + 4
	}
	// The count is the upper half of the state.
	return Block{Kind: OnWaitGroup, Addr: start, Count: int(int32(decode.Uint(w.bytes(state, 8), 4, 4)))}
}

// Locked reports whether a Mutex, or that of an RWMutex's writers, is locked now.
func (p *Program) Locked(mutex uint64) bool { return decode.Uint(p.bytes(mutex, 4), 0, 4)&1 != 0 }
