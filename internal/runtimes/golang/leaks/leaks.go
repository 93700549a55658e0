// Package leaks proves that goroutines can never wake. It copies the memory
// that can hold pointers at one instant, and marks it as the collector would,
// but starts only from the goroutines that can run. A blocked goroutine can run
// once its channel or lock is marked. Those that are left over have leaked.
//
// Every doubt is settled towards "it can wake": any word may be a pointer,
// unless the compiler's map of a frame says otherwise. The package reads no
// names and no lines, and makes no words about a leak.
package leaks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gostack/internal/format/decode"
	"gostack/internal/runtimes"
	"gostack/internal/runtimes/golang/goroutine"
	"gostack/internal/source"
)

// A search is one look for leaks in one process.
type search struct {
	*goroutine.Runtime
	runtimes.LeakSearch
	layout
	landmarks
	image source.Image
	word  uint64
	arena arena
	// sites caches what the compiler recorded about each return address.
	sites map[uint64]*site
}

// Find returns the address of each goroutine that can never wake. The error
// says why there is no verdict. Call it under elffile.Guard.
func Find(ctx context.Context, runtime *goroutine.Runtime, image source.Image, options runtimes.LeakSearch) (leaked []uint64, copied uint64, err error) {
	s := &search{Runtime: runtime, LeakSearch: options, image: image, word: uint64(runtime.Arch.Word), sites: map[uint64]*site{}}
	defer s.arena.release()
	if err := s.learnLayout(); err != nil {
		return nil, 0, err
	}
	if err := s.findLandmarks(); err != nil {
		return nil, 0, err
	}
	if err := s.prepareArena(); err != nil {
		return nil, 0, err
	}
	taken, err := s.takeInstant(ctx)
	if err != nil {
		return nil, 0, err
	}
	blocked, err := newMarker(taken).run(ctx)
	if err != nil {
		return nil, 0, err
	}
	leaked, err = s.confirm(blocked)
	return leaked, taken.size, err
}

// prepareArena readies our own memory before any thread is held, since touching
// it for the first time takes as long as the copy itself.
func (s *search) prepareArena() error {
	// The process is running, so only the instant can tell whether a fault is damage.
	heap, _ := s.readHeap(s.Read)
	if heap == nil {
		return nil
	}
	if err := s.checkSize(heap.pointerBytes); err != nil {
		return err
	}
	return s.arena.prepare(heap.pointerBytes)
}

func (s *search) checkSize(size uint64) error {
	const mebibyte = 1 << 20
	if size <= s.Limit.Bytes {
		return nil
	}
	return fmt.Errorf("it has at least %d MiB that may hold pointers, and the limit is %d MiB, %s", size/mebibyte, s.Limit.Bytes/mebibyte, s.Limit.Reason)
}

// An unsettled is a reason for which a copy is not of one instant. Another try may do better.
type unsettled string

func (u unsettled) Error() string { return "no instant of it could be had, since " + string(u) }

func isUnsettled(err error) bool {
	_, is := errors.AsType[unsettled](err)
	return is
}

// damaged returns the error for a structure that no sound runtime has.
func damaged(format string, addr uint64) error {
	return fmt.Errorf("its Go runtime is damaged: "+format, addr)
}

// takeInstant holds the threads until it has a copy of one instant, but gives up after a few tries.
func (s *search) takeInstant(ctx context.Context) (*instant, error) {
	const maxHolds, breather = 3, 50 * time.Millisecond
	for hold := 1; ; hold++ {
		var taken *instant
		err := errors.New("its threads could not be held")
		if failure := s.Freeze(ctx, func(still source.Standstill) { taken, err = s.copyWhileHeld(ctx, still) }); failure != nil {
			return nil, failure
		}
		if !isUnsettled(err) || hold == maxHolds || s.image.Kernel == nil {
			return taken, err
		}
		time.Sleep(breather)
	}
}

// copyWhileHeld makes a copy, and starts it again if a thread that could not
// be stopped has spoilt it. Such a thread can be stopped when it next wakes.
func (s *search) copyWhileHeld(ctx context.Context, still source.Standstill) (*instant, error) {
	// These bound what the spoilt copies add to the pause.
	const maxCopies, leastPatience, maxWaste = 8, 2 * time.Millisecond, 250 * time.Millisecond
	start := time.Now()
	for tries := 1; ; tries++ {
		taken := &instant{search: s, still: still}
		err := taken.take(ctx)
		if !isUnsettled(err) {
			return taken, err
		}
		ran := still.Ran()
		wasted := time.Since(start)
		if len(ran) == 0 || tries == maxCopies || wasted > maxWaste {
			return nil, err
		}
		still.Catch(taken.withoutMonitor(ran), leastPatience+wasted)
	}
}

// confirm looks at the leaked goroutines again. One that has moved since the
// instant refutes the whole proof.
func (s *search) confirm(leaked []*g) ([]uint64, error) {
	addrs := make([]uint64, len(leaked))
	for i, was := range leaked {
		addrs[i] = was.addr
	}
	for i, data := range s.readEach(s.Read, addrs, s.g.size) {
		now := s.parseG(addrs[i], data)
		if was := leaked[i]; data == nil || !now.waiting() || now.id != was.id || now.pc != was.pc {
			return nil, fmt.Errorf("goroutine %d seemed unable to wake, but did not stay as it was", was.id)
		}
	}
	return addrs, nil
}

// at returns the word at an offset into data, or 0.
func (s *search) at(data []byte, offset uint64) uint64 { return decode.Uint(data, offset, int(s.word)) }
