package perfevent

import (
	"cmp"
	"math/bits"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
)

// Stacks are the ways in which a sample says where its thread was.
type Stacks struct {
	// IP is the interrupted instruction, which may be the kernel's.
	IP uint64
	// Chain is what the kernel found by frame pointers.
	Chain Chain
	// ChainFull is set if the kernel stopped at its limit, so that there may be more callers.
	ChainFull bool
	// User has the registers with which the thread left user mode.
	User Registers
	// Copy is the user stack from sp on. Full is set if it filled the room that
	// it had, so that the stack may go on beyond it.
	Copy []byte
	Full bool
	// CopyAsked is set if the event copies stacks, even if this one could not be read.
	CopyAsked bool
}

// decodeSample reads as far as the stack copy, after which nothing concerns us.
func (a *Attr) decodeSample(body []byte, r *Record) (whole bool) {
	c := decode.At(body, 0)
	r.ID = a.word(&c, unix.PERF_SAMPLE_IDENTIFIER)
	r.IP = a.word(&c, unix.PERF_SAMPLE_IP)
	if a.has(unix.PERF_SAMPLE_TID) {
		r.PID = id(&c)
		r.TID = id(&c)
	}
	r.Time = a.word(&c, unix.PERF_SAMPLE_TIME)
	c.Skip(a.size(unix.PERF_SAMPLE_ADDR))
	if a.has(unix.PERF_SAMPLE_ID) {
		r.ID = c.Uint(8)
	}
	c.Skip(a.size(unix.PERF_SAMPLE_STREAM_ID))
	r.CPU = int(int32(a.word(&c, unix.PERF_SAMPLE_CPU)))
	r.Period = a.word(&c, unix.PERF_SAMPLE_PERIOD)
	if !a.has(unix.PERF_SAMPLE_PERIOD) && a.Bits&unix.PerfBitFreq == 0 {
		r.Period = a.Sample
	}
	if a.has(unix.PERF_SAMPLE_READ) {
		a.skipCounts(&c)
	}
	r.Chain = words(&c, a.word(&c, unix.PERF_SAMPLE_CALLCHAIN), 1)
	r.ChainFull = a.fills(r.Chain)
	if a.has(unix.PERF_SAMPLE_RAW) {
		c.Skip(c.Uint(4))
	}
	if a.has(unix.PERF_SAMPLE_BRANCH_STACK) {
		a.skipBranches(&c)
	}
	if abi := a.word(&c, unix.PERF_SAMPLE_REGS_USER); abi != unix.PERF_SAMPLE_REGS_ABI_NONE {
		const abi32 = 1
		mask := a.Sample_regs_user
		r.User = Registers{Narrow: abi == abi32, mask: mask, values: words(&c, uint64(bits.OnesCount64(mask)), 1)}
	}
	r.CopyAsked = a.has(unix.PERF_SAMPLE_STACK_USER)
	if size := a.word(&c, unix.PERF_SAMPLE_STACK_USER); size != 0 {
		room := c.Bytes(size)
		used := c.Uint(8)
		if used > size {
			return false
		}
		r.Copy = decode.Clip(room, 0, used)
		r.Full = used == size
	}
	return !c.Failed
}

// words reads n entries of some words each. The bound keeps a damaged n from overflowing.
func words(c *decode.Cursor, n, each uint64) []byte {
	const tooMany = 1 << 16
	return c.Bytes(min(n, tooMany) * each * 8)
}

func (a *Attr) skipCounts(c *decode.Cursor) {
	times := uint64(bits.OnesCount64(a.Read_format & (unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_TOTAL_TIME_RUNNING)))
	each := 1 + uint64(bits.OnesCount64(a.Read_format&(unix.PERF_FORMAT_ID|unix.PERF_FORMAT_LOST)))
	counters := uint64(1)
	if a.Read_format&unix.PERF_FORMAT_GROUP != 0 {
		counters = c.Uint(8)
	}
	words(c, times, 1)
	words(c, counters, each)
}

func (a *Attr) skipBranches(c *decode.Cursor) {
	branches := c.Uint(8)
	if a.Branch_sample_type&unix.PERF_SAMPLE_BRANCH_HW_INDEX != 0 {
		c.Skip(8)
	}
	words(c, branches, 3)
	if a.Branch_sample_type&unix.PERF_SAMPLE_BRANCH_COUNTERS != 0 {
		words(c, branches, 1)
	}
}

// A Chain is code addresses, innermost first, with marks between those of the
// kernel and those of the process.
type Chain []byte

// fills reports whether a chain has just as many addresses as the kernel gives.
// An event that names no limit has that of kernel.perf_event_max_stack, which is taken to be the default.
func (a *Attr) fills(ch Chain) bool {
	limit := int(cmp.Or(a.Sample_max_stack, unix.PERF_MAX_STACK_DEPTH))
	return len(ch)/8 >= limit && len(ch.AppendUser(ch.AppendKernel(nil))) == limit
}

// AppendKernel appends the kernel's addresses.
func (ch Chain) AppendKernel(to []uint64) []uint64 {
	return ch.appendPart(to, unix.PERF_CONTEXT_KERNEL)
}

// AppendUser appends the process's addresses.
func (ch Chain) AppendUser(to []uint64) []uint64 { return ch.appendPart(to, unix.PERF_CONTEXT_USER) }

func (ch Chain) appendPart(to []uint64, wanted int64) []uint64 {
	var context int64
	for c := decode.At(ch, 0); c.More(); {
		entry := c.Int(8)
		if entry < 0 && entry >= unix.PERF_CONTEXT_MAX {
			context = entry
		} else if context == wanted {
			to = append(to, uint64(entry))
		}
	}
	return to
}
