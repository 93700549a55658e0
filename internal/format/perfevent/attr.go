// Package perfevent decodes what the kernel's perf events write, whether it
// comes from a ring or from a perf.data file, and knows the events by name. It
// opens no event, and knows nothing of the file around the records.
package perfevent

import (
	"encoding/binary"
	"math/bits"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
)

// An Attr describes an event, and so the layout of its records.
type Attr unix.PerfEventAttr

// ParseAttr reads an attribute of any size. Fields that it lacks are 0, and
// those of a later kernel are ignored.
func ParseAttr(data []byte) *Attr {
	var attr Attr
	whole := make([]byte, binary.Size(&attr))
	copy(whole, data)
	_, _ = binary.Decode(whole, binary.LittleEndian, &attr) // The buffer has the size that it needs.
	return &attr
}

func (a *Attr) has(field uint64) bool { return a.Sample_type&field != 0 }

// size returns the bytes that some fields of one word each take in a record.
func (a *Attr) size(fields uint64) uint64 { return 8 * uint64(bits.OnesCount64(a.Sample_type&fields)) }

// trailerFields are those that end every record but a sample.
const trailerFields = unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ID |
	unix.PERF_SAMPLE_STREAM_ID | unix.PERF_SAMPLE_CPU | unix.PERF_SAMPLE_IDENTIFIER

func (a *Attr) trailerSize() uint64 {
	if a.Bits&unix.PerfBitSampleIDAll == 0 {
		return 0
	}
	return a.size(trailerFields)
}

// EventID returns the id of the event that wrote a record, if records have one.
// The events of one file all keep it in the same place, so any of their
// attributes can tell which is the right one for Decode.
func (a *Attr) EventID(record []byte) (id uint64, found bool) {
	var offset uint64
	isSample := KindOf(record) == Sample
	switch {
	case !isSample && a.trailerSize() == 0:
		return 0, false
	case a.has(unix.PERF_SAMPLE_IDENTIFIER) && isSample:
		offset = HeaderSize
	case a.has(unix.PERF_SAMPLE_IDENTIFIER):
		offset = uint64(len(record)) - 8
	case !a.has(unix.PERF_SAMPLE_ID):
		return 0, false
	case isSample:
		offset = HeaderSize + a.size(unix.PERF_SAMPLE_IP|unix.PERF_SAMPLE_TID|unix.PERF_SAMPLE_TIME|unix.PERF_SAMPLE_ADDR)
	default:
		offset = uint64(len(record)) - 8 - a.size(unix.PERF_SAMPLE_STREAM_ID|unix.PERF_SAMPLE_CPU)
	}
	field := decode.Slice(record, offset, 8)
	return decode.Uint(field, 0, 8), field != nil && offset >= HeaderSize
}
