package perfdata

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"gostack/internal/format/perfevent"
)

// These functions write the format as perf's documentation describes it.

func words(values ...uint64) (data []byte) {
	for _, value := range values {
		data = binary.LittleEndian.AppendUint64(data, value)
	}
	return data
}

func record(kind perfevent.Kind, body ...[]byte) []byte {
	joined := slices.Concat(body...)
	return append(words(uint64(kind)|uint64(8+len(joined))<<48), joined...)
}

// clock describes cpu-clock, whose records have an id and a time.
func clock() []byte {
	const size = 64
	return words(unix.PERF_TYPE_SOFTWARE|size<<32, unix.PERF_COUNT_SW_CPU_CLOCK, 1e6,
		unix.PERF_SAMPLE_IDENTIFIER|unix.PERF_SAMPLE_TIME, 0, unix.PerfBitSampleIDAll, 0, 0)
}

func sample(id, at uint64) []byte { return record(perfevent.Sample, words(id, at)) }

func round() []byte { return record(roundRecord) }

// pipe has one event, whose id is 1.
func pipe(records ...[]byte) []byte {
	return slices.Concat([]byte(magic), words(16), record(attrRecord, clock(), words(1)), slices.Concat(records...))
}

// file has one event, and a host name after its records.
func file(records ...[]byte) []byte {
	const idsAt, attrsStart, attrSize, dataStart, hostName = 104, 112, 80, 192, 3
	data := slices.Concat(records...)
	size := uint64(len(data))
	return slices.Concat(
		[]byte(magic), words(104, attrSize, attrsStart, attrSize, dataStart, size, 0, 0, 1<<hostName, 0, 0, 0),
		words(1), clock(), words(idsAt, 8), data, words(dataStart+size+16, 8), []byte("\x04\x00\x00\x00box\x00"),
	)
}

// packed returns records of a kind that hold an unended zstd frame, cut without regard to what is in it.
func packed(t testing.TB, kind perfevent.Kind, groups ...[]byte) (records []byte) {
	t.Helper()
	var frame bytes.Buffer
	encoder, err := zstd.NewWriter(&frame, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<10))
	if err != nil {
		t.Fatal(err)
	}
	for _, group := range groups {
		if _, err := encoder.Write(group); err != nil || encoder.Flush() != nil {
			t.Fatal("cannot compress")
		}
		for piece := range slices.Chunk(frame.Bytes(), 13) {
			if kind == paddedRecord {
				piece = slices.Concat(words(uint64(len(piece))), piece, make([]byte, -len(piece)&7))
			}
			records = append(records, record(kind, piece)...)
		}
		frame.Reset()
		records = append(records, round()...)
	}
	return records
}

// An outcome is what reading some bytes gave.
type outcome struct {
	*Recording
	times []uint64
	cut   bool
	err   error
}

func read(data []byte) (o outcome) {
	o.Recording = newRecording("input")
	o.err = o.open(bufio.NewReader(bytes.NewReader(data)), io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	if o.err != nil {
		return o
	}
	o.cut, o.err = o.Read("", func(r *perfevent.Record) {
		if r.Kind == perfevent.Sample {
			o.times = append(o.times, r.Time)
		}
	})
	return o
}
