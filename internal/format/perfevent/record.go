package perfevent

import (
	"encoding/hex"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
)

// A Kind is the type of a record. Those from 64 on are perf's own, and occur only in files.
type Kind uint32

// The kinds that Decode understands. Of any other it gives only the Origin.
const (
	Mmap        Kind = unix.PERF_RECORD_MMAP
	Lost        Kind = unix.PERF_RECORD_LOST
	Comm        Kind = unix.PERF_RECORD_COMM
	Exit        Kind = unix.PERF_RECORD_EXIT
	Throttle    Kind = unix.PERF_RECORD_THROTTLE
	Fork        Kind = unix.PERF_RECORD_FORK
	Sample      Kind = unix.PERF_RECORD_SAMPLE
	Mmap2       Kind = unix.PERF_RECORD_MMAP2
	LostSamples Kind = unix.PERF_RECORD_LOST_SAMPLES
	Switch      Kind = unix.PERF_RECORD_SWITCH
	SwitchOfCPU Kind = unix.PERF_RECORD_SWITCH_CPU_WIDE

	firstOfPerf Kind = 64
)

// HeaderSize is the size of what every record starts with.
const HeaderSize = 8

// KindOf returns the kind of the record that data starts with.
func KindOf(data []byte) Kind { return Kind(decode.Uint(data, 0, 4)) }

// SizeOf returns the size, with its header, of the record that data starts with.
func SizeOf(data []byte) int { return int(decode.Uint(data, 6, 2)) }

// ErrDamaged means that a record does not hold what its header and its attribute promise.
var ErrDamaged = errors.New("damaged record")

// A Record is one decoded record. Its slices point into the bytes that it was decoded from.
type Record struct {
	Kind Kind
	Origin
	// Kernel is set for a sample that was taken in the kernel, and for a mapping of the kernel's.
	Kernel bool
	// Guest is set for a record about a virtual machine's guest.
	Guest bool

	// Stacks is set for a Sample.
	Stacks
	// Period is how many events a Sample stands for, or 0 if that is not known.
	Period uint64
	// Mapping is set for Mmap and Mmap2.
	Mapping Mapping
	// Name is the thread's new name in a Comm, and Exec says that execve gave it.
	Name string
	Exec bool
	// ParentPID and ParentTID are the creator in a Fork. Listed is set if perf
	// made the record up for a thread that was already there.
	ParentPID, ParentTID int
	Listed               bool
	// Count is how many records or samples were dropped, in Lost and LostSamples.
	Count uint64
	// Out is set for a switch away from the thread, and Preempted if it could have run on.
	Out, Preempted bool
}

// An Origin says whom a record is about, and when. What the attribute leaves out is 0.
type Origin struct {
	PID, TID int
	// Time is in nanoseconds.
	Time uint64
	ID   uint64
	CPU  int
}

// A Mapping is memory that a process has mapped, or whose rights it has changed.
type Mapping struct {
	Start, Size, Offset uint64
	Read, Write, Exec   bool
	// A Mmap2 has either Device and Inode, or BuildID in hex. A Mmap has neither.
	Device, Inode uint64
	BuildID       string
	// Generation tells apart the files that have had one inode in turn. It may be 0.
	Generation uint64
	// Path is as the kernel gives it, such as "//anon" or "/bin/sh (deleted)".
	Path string
}

// Decode decodes one whole record, which need not be aligned.
func (a *Attr) Decode(data []byte, r *Record) error {
	if len(data) < HeaderSize || SizeOf(data) != len(data) {
		return fmt.Errorf("%w: it has %d bytes, and its header says %d", ErrDamaged, len(data), SizeOf(data))
	}
	misc := decode.Uint(data, 4, 2)
	mode := misc & unix.PERF_RECORD_MISC_CPUMODE_MASK
	*r = Record{
		Kind:   KindOf(data),
		Kernel: mode == unix.PERF_RECORD_MISC_KERNEL,
		Guest:  mode == unix.PERF_RECORD_MISC_GUEST_KERNEL || mode == unix.PERF_RECORD_MISC_GUEST_USER,
	}
	body := data[HeaderSize:]
	whole := true
	switch {
	case r.Kind == Sample:
		whole = a.decodeSample(body, r)
	case r.Kind >= firstOfPerf:
	case uint64(len(body)) < a.trailerSize():
		whole = false
	default:
		end := uint64(len(body)) - a.trailerSize()
		a.decodeTrailer(body[end:], &r.Origin)
		whole = decodeBody(body[:end], misc, r)
	}
	if !whole {
		return fmt.Errorf("%w: %d bytes are too few for what this one of type %d holds", ErrDamaged, len(data), r.Kind)
	}
	return nil
}

// id reads a process or thread id, which is -1 for a task that is past its end.
func id(c *decode.Cursor) int { return int(c.Int(4)) }

func (a *Attr) decodeTrailer(data []byte, o *Origin) {
	c := decode.At(data, 0)
	if a.has(unix.PERF_SAMPLE_TID) {
		o.PID = id(&c)
		o.TID = id(&c)
	}
	o.Time = a.word(&c, unix.PERF_SAMPLE_TIME)
	o.ID = a.word(&c, unix.PERF_SAMPLE_ID)
	c.Skip(a.size(unix.PERF_SAMPLE_STREAM_ID))
	o.CPU = int(int32(a.word(&c, unix.PERF_SAMPLE_CPU)))
	if a.has(unix.PERF_SAMPLE_IDENTIFIER) {
		o.ID = c.Uint(8)
	}
}

// word reads a field of one word, or returns 0 if records do not have it.
func (a *Attr) word(c *decode.Cursor, field uint64) uint64 {
	if !a.has(field) {
		return 0
	}
	return c.Uint(8)
}

func decodeBody(body []byte, misc uint64, r *Record) (whole bool) {
	c := decode.At(body, 0)
	switch r.Kind {
	case Mmap, Mmap2:
		r.PID = id(&c)
		r.TID = id(&c)
		r.Mapping = decodeMapping(&c, r.Kind, misc)
	case Comm:
		r.PID = id(&c)
		r.TID = id(&c)
		r.Name = c.CString()
		r.Exec = misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0
	case Fork, Exit:
		r.PID = id(&c)
		r.ParentPID = id(&c)
		r.TID = id(&c)
		r.ParentTID = id(&c)
		time := c.Uint(8)
		if r.Time == 0 {
			r.Time = time
		}
		r.Listed = misc&unix.PERF_RECORD_MISC_FORK_EXEC != 0
	case Lost:
		r.ID = c.Uint(8)
		r.Count = c.Uint(8)
	case LostSamples:
		r.Count = c.Uint(8)
	case Switch, SwitchOfCPU:
		r.Out = misc&unix.PERF_RECORD_MISC_SWITCH_OUT != 0
		r.Preempted = misc&unix.PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0
	}
	return !c.Failed
}

func decodeMapping(c *decode.Cursor, kind Kind, misc uint64) Mapping {
	m := Mapping{Start: c.Uint(8), Size: c.Uint(8), Offset: c.Uint(8)}
	if kind == Mmap {
		m.Read = true
		m.Exec = misc&unix.PERF_RECORD_MISC_MMAP_DATA == 0
		m.Path = c.CString()
		return m
	}
	if misc&unix.PERF_RECORD_MISC_MMAP_BUILD_ID != 0 {
		const mostBytes = 20
		size := c.Uint(1)
		c.Skip(3)
		m.BuildID = hex.EncodeToString(decode.Clip(c.Bytes(mostBytes), 0, size))
	} else {
		m.Device = unix.Mkdev(uint32(c.Uint(4)), uint32(c.Uint(4)))
		m.Inode = c.Uint(8)
		m.Generation = c.Uint(8)
	}
	rights := c.Uint(4)
	m.Read = rights&unix.PROT_READ != 0
	m.Write = rights&unix.PROT_WRITE != 0
	m.Exec = rights&unix.PROT_EXEC != 0
	c.Skip(4) // The flags of mmap.
	m.Path = c.CString()
	return m
}
