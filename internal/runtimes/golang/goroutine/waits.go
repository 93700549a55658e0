package goroutine

import (
	"errors"
	"fmt"
	"sync"

	"gostack/internal/format/decode"
	"gostack/walk"
)

// A BlockKind says what sort of thing a goroutine is parked on.
type BlockKind uint8

// The kinds of Block. With each is what Block.Addr points at.
const (
	// NotKnown is for a goroutine that can run, and for the runtime's own waits.
	NotKnown BlockKind = iota
	// Forever is a nil channel, or a select without a case that could proceed.
	Forever
	// OnChannel and OnSelect have Cases, and no Addr.
	OnChannel
	OnSelect
	OnMutex
	// OnReadLock and OnWriteLock wait for the writer of a sync.RWMutex.
	// OnReaders is that writer, waiting for the readers to leave.
	OnReadLock
	OnWriteLock
	OnReaders
	OnOnce
	OnWaitGroup
	OnCond
	// OnSemaphore is any other use of a runtime semaphore. Addr is its counter.
	OnSemaphore
	// OnFile has a Descriptor.
	OnFile
	OnSleep
)

// A Block is what a goroutine is parked on.
type Block struct {
	Kind BlockKind
	Addr uint64
	// Cases leaves out a select's nil channels.
	Cases []Case
	// Count is a WaitGroup's.
	Count int
	// Locker is the lock that a Cond has released for the wait.
	Locker uint64
	// Descriptor is an open file, which the goroutine Writes or else reads.
	Descriptor int
	Writes     bool
	// Until is when a sleep ends or a file's deadline passes, on the monotonic clock, or 0.
	Until int64
}

// Waits reads what the goroutines of a runtime are parked on. Call its methods
// one at a time, under elffile.Guard.
type Waits struct {
	*Runtime
	sudog   sudogLayout
	channel channelLayout
	timer   timerLayout
	// Few programs need these, and each costs a search.
	poll      func() (pollLayout, error)
	syncTypes func() error
	allp      func() processors

	elements map[uint64]string
	// timers caches the runtime's timers from one batch to the end of a scan.
	timers *timers
}

// maxStructSize bounds the reads that the descriptors of the smaller structures can ask for.
const maxStructSize = 1 << 10

// OpenWaits checks the structures that waits are kept in.
func (r *Runtime) OpenWaits() (*Waits, error) {
	if r.g.waitsErr != nil {
		return nil, r.g.waitsErr
	}
	check := r.NewLayoutCheck()
	g := check.GStruct()
	w := &Waits{Runtime: r, elements: map[uint64]string{}}
	w.sudog = r.learnSudog(g.Pointee("waiting", "runtime.sudog"))
	w.channel = r.learnChannel(check.Named("runtime.hchan"))
	w.timer = r.learnTimer(g.Pointee("timer", "runtime.timer"))
	if err := check.Err(); err != nil {
		return nil, err
	}
	if max(w.sudog.size, w.channel.size, w.timer.size) > maxStructSize {
		return nil, errors.New("its channels and timers are not of a shape that we know")
	}
	w.poll = sync.OnceValues(r.learnPoll)
	w.syncTypes = sync.OnceValue(r.checkSyncTypes)
	w.allp = sync.OnceValue(r.findProcessors)
	return w, nil
}

// ReadBatch is Runtime.ReadBatch for goroutines that BlockedOn will be asked about.
func (w *Waits) ReadBatch(addrs []uint64) []Reading {
	return w.readBatch(addrs, func(readings []Reading) {
		w.readCases(readings)
		w.readChannelTimers(readings)
		w.readSleeps(readings)
	})
}

// BlockedOn returns what a Steady goroutine of ReadBatch is parked on. steps
// are its walked stack, and site is theirs. An error means that the runtime's
// structures are damaged, or are not as we know them.
func (w *Waits) BlockedOn(r *Reading, site Site, steps []walk.Step) (Block, error) {
	if !r.Waiting() {
		return Block{}, nil
	}
	switch site.kind {
	case NotKnown, Forever:
		return Block{Kind: site.kind}, nil
	case OnChannel, OnSelect:
		return w.onChannels(r, site)
	case OnSleep:
		return Block{Kind: OnSleep, Until: r.wakeAt}, nil
	case OnCond:
		return w.onCond(r, site, steps[site.frame+1].SP)
	}
	// A caller reserves its callee's arguments at the bottom of its frame.
	argument, ok := r.Word(steps[site.frame+1].SP + w.linkSize())
	if !ok || argument == 0 {
		return Block{}, fmt.Errorf("the stack of goroutine %d does not have the object of its wait", r.ID)
	}
	if site.kind == OnFile {
		return w.onFile(r, argument)
	}
	return w.onSemaphore(site.kind, argument)
}

// linkSize is what a frame keeps below its callee's arguments.
func (p *Program) linkSize() uint64 {
	if p.pushesReturn() {
		return 0
	}
	return p.word()
}

// pollLayout describes runtime.pollDesc, which is a file that the poller watches.
type pollLayout struct {
	size, fd                    uint64
	reader, writer              uint64
	readDeadline, writeDeadline uint64
}

func (r *Runtime) learnPoll() (pollLayout, error) {
	check := r.NewLayoutCheck()
	s := check.Named("runtime.pollDesc")
	return pollLayout{
		size: min(s.Size, maxStructSize), fd: s.Offset("fd", r.word()),
		reader: s.Offset("rg", r.word()), writer: s.Offset("wg", r.word()),
		readDeadline: s.Offset("rd", 8), writeDeadline: s.Offset("wd", 8),
	}, check.Err()
}

func (w *Waits) onFile(r *Reading, pollDesc uint64) (Block, error) {
	layout, err := w.poll()
	if err != nil {
		return Block{}, err
	}
	data := w.bytes(pollDesc, layout.size)
	block := Block{Kind: OnFile, Addr: pollDesc, Descriptor: int(int32(w.at(data, layout.fd)))}
	deadline := layout.readDeadline
	switch r.Addr {
	case w.at(data, layout.reader):
	case w.at(data, layout.writer):
		block.Writes = true
		deadline = layout.writeDeadline
	default:
		// The file has become ready since the goroutine was read.
		return Block{}, nil
	}
	block.Until = max(int64(decode.Uint(data, deadline, 8)), 0)
	return block, nil
}
