package waits_test

import (
	"testing"

	"gostack/internal/waitgraph"
	"gostack/internal/waits"
	"gostack/stack"
)

// runtimeLock returns a runtime's wait for a lock, which its second look bears out.
func runtimeLock(kind string, addr stack.Address, holders ...stack.Party) *waits.RuntimeWait {
	return &waits.RuntimeWait{
		Wait:      stack.Wait{Resource: stack.Resource{Kind: stack.WaitLock, Type: kind, Address: addr}, Holders: holders},
		Exclusive: true,
		Unmoved:   func() bool { return true },
	}
}

func TestRuntimesLockInACycleWithAMutex(t *testing.T) {
	const cycle = "LWP 10 waits for monitor at 0x10200, held by LWP 11, which waits for mutex at 0x10100, held by LWP 10"
	for name, c := range map[string]struct {
		change func(*machine, *waits.RuntimeWait)
		want   string
	}{
		"as it is":          {func(*machine, *waits.RuntimeWait) {}, cycle},
		"its thread ran":    {func(m *machine, _ *waits.RuntimeWait) { m.busy[10] = true }, ""},
		"its thread polls":  {func(m *machine, w *waits.RuntimeWait) { m.busy[10], w.Polls = true, true }, cycle},
		"it has moved":      {func(_ *machine, w *waits.RuntimeWait) { w.Unmoved = func() bool { return false } }, ""},
		"no second look":    {func(_ *machine, w *waits.RuntimeWait) { w.Unmoved = nil }, ""},
		"with a timeout":    {func(_ *machine, w *waits.RuntimeWait) { w.Wait.Timed = true }, ""},
		"others can end it": {func(_ *machine, w *waits.RuntimeWait) { w.Exclusive = false }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine()
			p := m.start(10, "java")
			thread := p.block(10, "futex", memoryStart, 128)
			thread.Runtime = runtimeLock("monitor", right, stack.Party{TID: 11})
			p.lock(11, left, 10)
			c.change(m, thread.Runtime)
			want(t, verdicts(m, p), c.want)
			want(t, thread.Wait().Syscall+": "+object(p, thread), "futex: monitor at 0x10200, held by LWP 11")
		})
	}
}

func TestGoroutinesWithProbableHolders(t *testing.T) {
	m := newMachine()
	p := m.start(10, "ledger")
	p.Symbol = func(addr uint64) (string, uint64) { return "main.books", addr - left }
	writer := runtimeLock("sync.RWMutex", left, stack.Party{Goroutine: 7, Probable: true}, stack.Party{Goroutine: 8, Probable: true})
	p.Tasks = []*waits.Task{
		{Goroutine: 6, Runtime: writer},
		{Goroutine: 7, Runtime: runtimeLock("sync.Mutex", right, stack.Party{Goroutine: 6, Probable: true})},
		{Goroutine: 8},
	}
	want(t, verdicts(m, p), "")
	writer.Need = waitgraph.All
	want(t, verdicts(m, p), "likely: goroutine 6 waits for sync.RWMutex main.books, probably held by goroutine 7, "+
		"which waits for sync.Mutex main.books+0x100, probably held by goroutine 6")
}

func TestCycleThroughATaskOnAThread(t *testing.T) {
	m := newMachine()
	p := m.start(10, "cgo")
	p.block(10, "futex").Runtime = runtimeLock("lock", right, stack.Party{Task: 5})
	p.lock(11, left, 10)
	p.Tasks = []*waits.Task{{ID: 5, TID: 11}}
	want(t, verdicts(m, p), "LWP 10 waits for lock at 0x10200, held by task 5, which waits for mutex at 0x10100, held by LWP 10")
}

func TestCycleThroughAGoroutineAndAChild(t *testing.T) {
	m := newMachine()
	p, child := m.start(10, "go"), m.start(20, "cat")
	p.block(10, "futex").Idle = true
	writing := runtimeLock("", 0)
	writing.Descriptor = &waits.Polled{FD: 3, Direction: waits.Writing}
	p.Tasks = []*waits.Task{{Goroutine: 1, Runtime: writing}}
	back := waits.File{Kind: waits.PipeFile, Inode: 78}
	m.open(p, 3, writeEnd)
	m.open(child, 0, readEnd)
	m.open(child, 1, openFile{File: back, writes: true})
	m.open(p, 4, openFile{File: back, reads: true})
	child.block(20, "write", 1)
	want(t, verdicts(m, p), `likely: goroutine 1 of process 10 "go" waits for room in pipe 77, read by process 20 "cat", `+
		`which waits for room in pipe 78, read by goroutine 1 of process 10 "go"`)
	p.Tasks = append(p.Tasks, &waits.Task{Goroutine: 2})
	want(t, verdicts(m, p), "")
}
