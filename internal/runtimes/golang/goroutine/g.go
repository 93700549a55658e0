package goroutine

import (
	"hash/maphash"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/source"
)

// A G is a goroutine's runtime.g at one moment.
type G struct {
	Addr, ID uint64
	// WaitSince is the monotonic time at which a collection first saw it waiting, or 0.
	WaitSince int64
	// M is the thread that runs it, and LockedM the one that it is locked to.
	M, LockedM uint64
	// GoPC follows the go statement that started it, and StartPC is its first instruction.
	GoPC, StartPC uint64
	Labels        map[string]string

	status     uint32
	reason     byte
	bounds     source.Span
	sp, pc, lr uint64
	labelsAt   uint64
	// waiting heads its list of sudogs, timer is that of its latest sleep, and
	// defers heads its list of deferred calls.
	waiting, timer, defers uint64
	// stops counts the times that it has stopped running, modulo 256.
	stops byte
	// sum covers the whole structure, which includes a count of the times
	// that the goroutine has stopped running.
	sum uint64
}

var seed = maphash.MakeSeed()

// parse returns a G without an address if data is not a goroutine.
func (r *Runtime) parse(addr uint64, data []byte) G {
	if addr == 0 || r.at(data, r.g.self) != addr {
		return G{}
	}
	g := G{
		Addr:     addr,
		ID:       decode.Uint(data, r.g.id, 8),
		M:        r.at(data, r.g.m),
		LockedM:  r.at(data, r.g.lockedM),
		GoPC:     r.at(data, r.g.goPC),
		StartPC:  r.at(data, r.g.startPC),
		status:   uint32(decode.Uint(data, r.g.status, 4)) &^ statusScan,
		reason:   byte(decode.Uint(data, r.g.reason, 1)),
		bounds:   source.Span{Start: r.at(data, r.g.stackLow), End: r.at(data, r.g.stackHigh)},
		sp:       r.at(data, r.g.sp),
		pc:       r.at(data, r.g.pc),
		lr:       r.at(data, r.g.lr),
		labelsAt: r.at(data, r.g.labels),
		sum:      maphash.Bytes(seed, data),
	}
	if r.g.waitsErr == nil {
		g.waiting = r.at(data, r.g.waiting)
		g.timer = r.at(data, r.g.timer)
		g.defers = r.at(data, r.g.defers)
		g.stops = byte(decode.Uint(data, r.g.stops, 1))
	}
	if g.status == statusWaiting || g.status == statusSyscall || g.status == statusLeaked {
		g.WaitSince = int64(decode.Uint(data, r.g.waitSince, 8))
	}
	// During a system call, the runtime may reuse the saved context.
	if sp := r.at(data, r.g.syscallSP); sp != 0 && g.status != statusRunning {
		g.sp = sp
		g.pc = r.at(data, r.g.syscallPC)
		g.lr = 0
	}
	return g
}

// Dead reports whether there is no goroutine: the runtime keeps dead ones for reuse.
func (g *G) Dead() bool {
	return g.Addr == 0 || g.status == statusIdle || g.status == statusDead || g.status == statusDeadExtra
}

// Running reports whether only a thread has the goroutine's registers.
func (g *G) Running() bool { return g.status == statusRunning }

// InSyscall reports whether the goroutine is in a system call or in C.
func (g *G) InSyscall() bool { return g.status == statusSyscall }

// Waiting reports whether the goroutine will not run until something wakes it.
func (g *G) Waiting() bool { return g.status == statusWaiting || g.status == statusLeaked }

// Parked reports whether the goroutine's saved context is where it stands.
func (g *G) Parked() bool {
	return !g.Dead() && !g.Running() && g.status != statusCopystack && g.bounds.Holds(g.sp)
}

// Regs returns the registers of a parked goroutine, and whether its pc is a
// return address, as it is unless the goroutine has yet to start.
func (r *Runtime) Regs(g *G) (regs arch.Regs, returning bool) {
	regs.Set(r.Arch.SP, g.sp)
	regs.Set(r.Arch.PC, g.pc)
	if g.lr != 0 {
		regs.Set(r.Arch.LR, g.lr)
	}
	return regs, g.pc != g.StartPC
}

// Stack returns the bounds of the goroutine's stack.
func (g *G) Stack() source.Span { return g.bounds }

// Link returns the saved link register, or 0.
func (g *G) Link() uint64 { return g.lr }
