package waits_test

import (
	"context"
	"math"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/source"
	"gostack/internal/waits"
	"gostack/output"
)

const left, right = memoryStart + 0x100, memoryStart + 0x200

var (
	pipe      = waits.File{Kind: waits.PipeFile, Inode: 77}
	readEnd   = openFile{File: pipe, reads: true}
	writeEnd  = openFile{File: pipe, writes: true}
	lockFile  = waits.File{Kind: waits.NamedFile, Name: "/lock"}
	wholeFile = waits.FileLock{Kind: waits.Flock, Exclusive: true, Last: math.MaxInt64}
)

func want(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func object(p *process, t *waits.Thread) string { return output.WaitObject(t.Wait(), p.PID) }

func TestCallsAreDescribed(t *testing.T) {
	const minusOne = math.MaxUint32
	for _, c := range []struct {
		call  string
		args  []uint64
		words string
		timed bool
	}{
		{"nanosleep", []uint64{left}, "a sleep of 1.5s", true},
		{"nanosleep", []uint64{left, left}, "a sleep", true},
		{"clock_nanosleep", []uint64{0, unix.TIMER_ABSTIME, left}, "a sleep", true},
		{"poll", []uint64{0, 0, 5}, "a sleep", true},
		{"pause", nil, "a signal", false},
		{"semtimedop", []uint64{0, 0, 0, left}, "System V semaphore 0", true},
		{"epoll_wait", []uint64{0, 0, 0, minusOne}, "events on epoll descriptor 0", false},
		{"read", []uint64{9}, "descriptor 9", false},
		{"read", []uint64{3}, `data in pipe 77, written by process 20 "peer"`, false},
		{"splice", []uint64{3}, "pipe 77", false},
		{"read", []uint64{4}, "eventfd (descriptor 4)", false},
		{"recvmsg", []uint64{5}, `Unix socket 50, connected to process 20 "peer"`, false},
		{"select", []uint64{8, right}, `eventfd (descriptor 4); or Unix socket 50, connected to process 20 "peer"; or descriptor 6; or 1 more descriptors`, false},
		{"wait4", []uint64{20}, `the exit of process 20 "peer"`, false},
		{"wait4", []uint64{99}, "the exit of process 99", false},
		{"waitid", []uint64{unix.P_ALL}, `the exit of a child, one of process 20 "peer" and process 30 "other"`, false},
		{"futex", []uint64{right, 128, 0xf0}, "word at 0x10200", false},
		{"sync", nil, "", false},
	} {
		m := newMachine()
		p, peer := m.start(10, "main"), m.start(20, "peer")
		p.children = []int{peer.PID, m.start(30, "other").PID}
		p.put(left, 1, 0, 5e8, 0)
		p.put(right, 0xf0)
		m.open(p, 3, readEnd)
		m.open(peer, 1, writeEnd)
		m.open(p, 4, openFile{File: waits.File{Kind: waits.OtherFile, Name: "eventfd"}})
		m.open(p, 5, openFile{File: waits.File{Kind: waits.SocketFile, Inode: 50}})
		m.open(peer, 5, openFile{File: waits.File{Kind: waits.SocketFile, Inode: 51}})
		thread := p.block(10, c.call, c.args...)
		want(t, verdicts(m, p), "")
		want(t, object(p, thread), c.words)
		if w := thread.Wait(); w.Syscall != c.call || w.Timed != c.timed || (w.Channel != "") != (c.words == "") {
			t.Errorf("%s: got %+v", c.call, w)
		}
	}
}

func TestMutexCycleNeedsASecondLook(t *testing.T) {
	m := newMachine()
	p := m.start(110, "main")
	p.shift = 100
	p.lock(110, left, 11)
	p.lock(111, right, 10)
	const cycle = "LWP 110 waits for mutex at 0x10100, held by LWP 111, which waits for mutex at 0x10200, held by LWP 110"
	want(t, verdicts(m, p), cycle)
	m.busy[111] = true
	want(t, verdicts(m, p), "")
	m.unpreempted = map[int]bool{111: true}
	want(t, verdicts(m, p), "")
	// A core is one instant.
	want(t, verdicts(nil, p), cycle)
}

func TestThreadIsItsOwnHolderOnlyIfItHasNotRun(t *testing.T) {
	m := newMachine()
	p := m.start(10, "main")
	thread := p.lock(10, left, 10)
	want(t, verdicts(m, p), "LWP 10 waits for mutex at 0x10100, held by LWP 10")
	m.busy[10] = true
	want(t, verdicts(m, p), "")
	want(t, object(p, thread), "mutex at 0x10100")
	waits.Glance(context.Background(), m, &p.Process)
	want(t, object(p, thread), "mutex at 0x10100")
}

func TestHandedOverMutexHasNoHolder(t *testing.T) {
	const lockPI, waiters = 6, 1 << 31
	m := newMachine()
	p := m.start(10, "main")
	p.put(left, waiters|10, 0, 0, 0, 32)
	thread := p.block(10, "futex", left, lockPI|128)
	for _, kernel := range []waits.Kernel{m, nil} {
		want(t, verdicts(kernel, p), "")
		want(t, object(p, thread), "mutex at 0x10100")
	}
}

func TestHolderThatUnlockedAndExitedAbandonedNothing(t *testing.T) {
	m := newMachine()
	p := m.start(10, "main")
	thread := p.lock(10, left, 11)
	want(t, verdicts(m, p), "LWP 10 waits for mutex at 0x10100, held by LWP 11, which has exited")
	p.onList = func() { p.put(left, 0, 0, 0, 0) }
	want(t, verdicts(m, p), "")
	want(t, object(p, thread), "mutex at 0x10100")
}

func TestCoreWithOtherIDsThanItsMutexesHasNoExitedHolder(t *testing.T) {
	p := newMachine().start(5000, "main")
	p.lock(5000, left, 7)
	// Alone, it is a child that was forked while the mutex was held.
	want(t, verdicts(nil, p), "LWP 5000 waits for mutex at 0x10100, held by LWP 7, which has exited")
	p.block(5001, "")
	want(t, verdicts(nil, p), "")
}

func TestMainThreadOfAForkedProcessMayHoldAMutexUnderItsOldID(t *testing.T) {
	for owner, verdict := range map[uint32]string{
		300:  "", // The parent has exited.
		9000: "", // Ids have wrapped around since the parent began.
		502:  "LWP 501 waits for mutex at 0x10100, held by LWP 502, which has exited",
	} {
		m := newMachine()
		m.start(9000, "parent")
		p := m.start(500, "child")
		p.status.Forked = true
		p.block(500, "")
		p.lock(501, left, owner)
		want(t, verdicts(m, p), verdict)
	}
}

func TestOwnerMayBeOfAnotherNamespace(t *testing.T) {
	m := newMachine()
	p := m.start(10, "main")
	p.put(left, 2, 0, 10, 1, 128)
	p.block(10, "futex", left, 0, 2)
	want(t, verdicts(m, p), "LWP 10 waits for mutex at 0x10100, held by LWP 10")
	p.abroad = true
	want(t, verdicts(m, p), "")
}

func TestJoinFollowsTheDescriptorAndNotTheValue(t *testing.T) {
	// The offsets are from the id, in glibc's struct pthread.
	for _, c := range []struct {
		arch                            *arch.Arch
		constant                        int32
		constantAt, block, table, state uint64
	}{{arch.AMD64, -32, 0x18, 0x40, 0x240, 0x358}, {arch.I386, -20, 8, 0x20, 0x120, 0x1b8}} {
		m := newMachine()
		p := m.start(101, "main")
		p.arch, p.shift = c.arch, 100
		joiner := called(p.block(101, "futex", left+c.state, 9|256, 2), "pthread_join")
		p.block(102, "")
		p.block(103, "")
		p.put(left+c.state, 2)
		verdicts(m, p)
		want(t, object(p, joiner), "the exit of a thread")

		p.put(left, 3)
		p.put(left+c.constantAt, uint32(c.constant))
		p.put(left+c.table, uint32(left+c.block))
		verdicts(m, p)
		want(t, object(p, joiner), "the exit of LWP 103")

		// Before 2.43 the futex is the id.
		joiner.Call.Args[0], joiner.Call.Args[2], joiner.Frames = left, 3, nil
		verdicts(m, p)
		want(t, object(p, joiner), "the exit of LWP 103")
	}
}

func TestRefusedThreadWaitsForTheMutexThatClosesTheCycle(t *testing.T) {
	const lockPI, waiters, inherit, sp = 6, 1 << 31, 32, memoryStart + 0x1000
	const libc, program = 0x70000, 0x80000
	m := newMachine()
	p := m.start(10, "main")
	p.Mappings = append(p.Mappings, source.Mapping{Start: libc, End: libc + 1, Path: "/lib/libc.so.6"}, source.Mapping{Start: program, End: program + 1})
	p.put(left, waiters|10, 1, 10, 1, inherit)
	p.put(right, waiters|11, 1, 11, 1, inherit)
	parked := p.block(10, "futex", sp+0x54, 9|128|256, 0)
	parked.Frames = []waits.Frame{{PC: libc}, {PC: libc}, {PC: program, Symbol: "main"}}
	parked.Regs = &arch.Regs{}
	parked.Regs.Set(p.arch.SP, sp)
	// All that it still points to is the mutex that it holds.
	p.put(sp+0x70, left)
	p.block(11, "futex", left, lockPI|128)
	want(t, verdicts(m, p), "LWP 10 waits for mutex at 0x10200, held by LWP 11, which waits for mutex at 0x10100, held by LWP 10")

	p.put(right, 0, 0, 0, 0, 0)
	want(t, verdicts(m, p), "likely: LWP 10 waits for mutex at 0x10100, probably held by LWP 10")

	// A count of waiters makes the word a semaphore.
	p.put(sp+0x58, 1)
	want(t, verdicts(m, p), "")
}

func TestAWaitForAChildIsNotForTheThreadThatTheCycleGoesThrough(t *testing.T) {
	m := newMachine()
	parent, child := m.start(10, "parent"), m.start(20, "child")
	parent.children = []int{20}
	parent.block(10, "wait4", 20)
	child.block(21, "write", 1)
	m.open(parent, 0, readEnd)
	m.open(child, 1, writeEnd)
	want(t, verdicts(m, parent), `process 10 "parent" waits for the exit of process 20 "child", `+
		`whose LWP 21 waits for room in pipe 77, read by process 10 "parent"`)
}

func TestPipeCycleAndWhatRulesItOut(t *testing.T) {
	const cycle = `process 10 "parent" waits for the exit of process 20 "child", which waits for room in pipe 77, read by process 10 "parent"`
	for name, c := range map[string]struct {
		change func(m *machine, parent, child *process)
		want   string
	}{
		"nothing":         {func(*machine, *process, *process) {}, cycle},
		"a free thread":   {func(_ *machine, parent, _ *process) { parent.block(11, "") }, ""},
		"another reader":  {func(m *machine, _, _ *process) { m.open(m.start(30, "cat"), 0, readEnd) }, ""},
		"an alarm":        {func(_ *machine, _, child *process) { child.status.Caught = 1 << (unix.SIGALRM - 1) }, ""},
		"a timer":         {func(_ *machine, parent, _ *process) { parent.status.Timers = true }, ""},
		"the freezer":     {func(_ *machine, _, child *process) { child.status.Frozen = true }, ""},
		"a hidden child":  {func(m *machine, _, _ *process) { m.doubt = waits.GraveDoubt }, ""},
		"a hidden parent": {func(m *machine, _, _ *process) { m.doubt = waits.SlightDoubt }, "likely: " + cycle},
		"SIGCHLD alone":   {func(_ *machine, parent, _ *process) { parent.status.Caught = 1 << (unix.SIGCHLD - 1) }, cycle},
		"a sibling alone": {func(_ *machine, parent, _ *process) { parent.children = []int{20, 30} }, cycle},
		"a sibling's SIGCHLD": {func(_ *machine, parent, _ *process) {
			parent.status.Caught = 1 << (unix.SIGCHLD - 1)
			parent.children = []int{20, 30}
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine()
			parent, child := m.start(10, "parent"), m.start(20, "child")
			parent.children = []int{20}
			parent.block(10, "wait4", 20)
			child.block(20, "write", 1)
			m.open(parent, 3, readEnd)
			m.open(child, 1, writeEnd)
			c.change(m, parent, child)
			want(t, verdicts(m, parent, child), c.want)
			// The child need not be in the dump.
			want(t, verdicts(m, parent), c.want)
		})
	}
}

func TestOnlyLibcsOwnSignalsLeaveASelfPipeStuck(t *testing.T) {
	for signal := 1; signal <= 64; signal++ {
		m := newMachine()
		p := m.start(10, "main")
		p.status.Caught = 1 << (signal - 1)
		p.block(10, "read", 3)
		m.open(p, 3, readEnd)
		m.open(p, 4, writeEnd)
		if got := verdicts(m, p); (got != "") != (signal == 32 || signal == 33) {
			t.Errorf("signal %d: got %q", signal, got)
		}
	}
}

func TestHoldersAreFoundOnceForAllWaiters(t *testing.T) {
	const waiters = 200
	m := newMachine()
	p, holder := m.start(10, "main"), m.start(20, "holder")
	m.open(holder, 1, writeEnd)
	m.open(holder, 3, openFile{File: lockFile, locks: []waits.FileLock{wholeFile}})
	m.open(p, 3, readEnd)
	for i := 100; i < 100+waiters; i++ {
		m.open(p, i, openFile{File: lockFile})
		p.block(i, "flock", uint64(i), unix.LOCK_EX)
		p.block(1000+i, "read", 3)
	}
	want(t, verdicts(m, p), "")
	for _, thread := range p.Threads {
		if words := object(p, thread); !strings.HasSuffix(words, ` by process 20 "holder"`) {
			t.Fatalf("got %q", words)
		}
	}
	if m.searches != 2 || m.reads != waiters+1 {
		t.Fatalf("it took %d searches and %d reads", m.searches, m.reads)
	}
}

// FuzzDescribe gives two threads any call, on any memory.
func FuzzDescribe(f *testing.F) {
	calls := []string{"futex", "pause", "poll", "select", "fcntl", "flock", "socketcall", "openat", "nanosleep", "waitid", "read"}
	callers := []string{"", "pthread_mutex_lock", "pthread_join", "pthread_cond_wait", "__pause_nocancel"}
	for i := range calls {
		f.Add(uint8(i), uint8(i), uint64(memoryStart), uint64(128), uint64(2), []byte{2, 0, 0, 0, 0, 0, 0, 0, 10, 0, 0, 0, 1})
	}
	f.Add(uint8(0), uint8(1), uint64(memoryStart+64), uint64(9|128), uint64(0), []byte{10, 0, 0, 0, 1, 0, 0, 0, 10, 0, 0, 0, 1, 0, 0, 0, 32})
	f.Fuzz(func(t *testing.T, call, caller uint8, first, second, third uint64, memory []byte) {
		m := newMachine()
		p := m.start(10, "main")
		if caller >= 128 {
			p.arch = arch.I386
		}
		copy(p.memory, memory)
		m.open(p, 3, readEnd)
		m.open(p, 4, openFile{File: lockFile, locks: []waits.FileLock{wholeFile}})
		for tid := 10; tid <= 11; tid++ {
			thread := called(p.block(tid, calls[int(call)%len(calls)], first, second, third), "", callers[int(caller)%len(callers)])
			thread.Regs = &arch.Regs{}
			thread.Regs.Set(p.arch.SP, memoryStart)
		}
		for _, kernel := range []waits.Kernel{m, nil} {
			verdicts(kernel, p)
			for _, thread := range p.Threads {
				if words := object(p, thread); (words == "") != (thread.Wait().Kind == "") {
					t.Fatalf("%+v is worded as %q", thread.Wait(), words)
				}
			}
		}
	})
}
