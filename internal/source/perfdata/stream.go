package perfdata

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"gostack/internal/format/decode"
	"gostack/internal/format/perfevent"
)

// The records that perf adds to the kernel's.
const (
	attrRecord        perfevent.Kind = 64
	tracingDataRecord perfevent.Kind = 66
	buildIDRecord     perfevent.Kind = 67
	roundRecord       perfevent.Kind = 68
	auxTraceRecord    perfevent.Kind = 71
	eventUpdateRecord perfevent.Kind = 78
	featureRecord     perfevent.Kind = 80
	packedRecord      perfevent.Kind = 81
	// paddedRecord is a packedRecord that states its length, as newer releases of perf write it.
	paddedRecord perfevent.Kind = 83

	// lastKind leaves room for kinds of the future, which are skipped.
	lastKind perfevent.Kind = 127
)

const (
	// bufferSize holds the largest record twice.
	bufferSize = 128 << 10
	// maxWindow bounds a decompressor's memory. It is what perf's highest level needs.
	maxWindow = 128 << 20
)

// errStopped ends the reading of a stream whose records are no longer wanted.
var errStopped = errors.New("stopped")

// A DamageError says where a file stops making sense.
type DamageError struct {
	Name string
	// Offset is that of the record or the header field. For a compressed
	// record, it is that of the piece in which the record ends.
	Offset int64
	Cause  error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s: it is damaged at offset %d: %v", e.Name, e.Offset, e.Cause)
}

func damaged(name string, offset int64, format string, args ...any) error {
	return &DamageError{Name: name, Offset: offset, Cause: fmt.Errorf(format, args...)}
}

// A stream is a run of records: the data of a file, a pipe, or one file of a directory.
type stream struct {
	name string
	in   *bufio.Reader
	// offset is where the latest record starts, and next is where it ends.
	offset, next int64
	// end is where the header says that the records end, or 0 if only the input's end tells.
	end int64
	// cut is set once the input has ended too soon.
	cut bool
}

func newStream(name string, r io.Reader, start, end int64) *stream {
	return &stream{name: name, in: bufio.NewReaderSize(r, bufferSize), offset: start, next: start, end: end}
}

func (s *stream) damaged(cause error) error {
	return &DamageError{Name: s.name, Offset: s.offset, Cause: cause}
}

// errMalformed marks the errors of takeRecord that are about the bytes, and not about reading them.
var errMalformed = errors.New("no record starts here")

// takeRecord returns the next record, which is valid until in is read again.
func takeRecord(in *bufio.Reader) ([]byte, error) {
	header, err := in.Peek(perfevent.HeaderSize)
	if err != nil {
		return nil, err
	}
	kind := perfevent.KindOf(header)
	size := perfevent.SizeOf(header)
	if kind == 0 || kind > lastKind || size < perfevent.HeaderSize {
		return nil, fmt.Errorf("%w: the type would be %d, and the size %d", errMalformed, kind, size)
	}
	record, err := in.Peek(size)
	if err != nil {
		return nil, err
	}
	_, err = in.Discard(size)
	return record, err
}

// stored returns the next record as the file has it, or io.EOF after the last whole one.
func (s *stream) stored() ([]byte, error) {
	if s.cut || s.next == s.end && s.end != 0 {
		return nil, io.EOF
	}
	s.offset = s.next
	record, err := takeRecord(s.in)
	switch {
	case errors.Is(err, errMalformed):
		return nil, s.damaged(err)
	case errors.Is(err, io.EOF):
		return nil, s.inputEnded()
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w", s.name, err)
	case s.overruns(int64(len(record))):
		return nil, s.damaged(errOverrun)
	}
	s.next += int64(len(record))
	if size := attachment(record); size > 0 {
		if err := s.skip(size); err != nil {
			return nil, err
		}
		// Nothing in such a record is of use, and skipping has overwritten it.
		return []byte{byte(auxTraceRecord), 0, 0, 0, 0, 0, perfevent.HeaderSize, 0}, nil
	}
	return record, nil
}

// inputEnded returns io.EOF, unless the input only seems cut off because a record claims too much.
func (s *stream) inputEnded() error {
	rest, _ := s.in.Peek(s.in.Buffered()) // The bytes are in the buffer.
	if s.overruns(int64(perfevent.SizeOf(rest))) {
		return s.damaged(errOverrun)
	}
	s.cut = len(rest) > 0 || s.end != 0
	return io.EOF
}

var errOverrun = errors.New("a record runs past the end of the data")

func (s *stream) overruns(size int64) bool { return s.end != 0 && size > s.end-s.next }

// attachment returns the size of the bytes that follow a record without being a part of it.
func attachment(record []byte) int64 {
	const largest = 1 << 62
	switch perfevent.KindOf(record) {
	case tracingDataRecord:
		return int64(decode.Uint(record, perfevent.HeaderSize, 4))
	case auxTraceRecord:
		return int64(min(decode.Uint(record, perfevent.HeaderSize, 8), largest))
	}
	return 0
}

func (s *stream) skip(size int64) error {
	if s.overruns(size) {
		return s.damaged(errOverrun)
	}
	_, err := io.CopyN(io.Discard, s.in, size)
	if errors.Is(err, io.EOF) {
		s.cut = true
		return io.EOF
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", s.name, err)
	}
	s.next += size
	return nil
}

// each gives visit every record, with the compressed ones unpacked. A record
// is valid only during the call.
func (s *stream) each(visit func(record []byte) error) error {
	pieces := &packedPieces{stream: s, visit: visit}
	if !pieces.advance() {
		return pieces.err
	}
	// Without concurrency, the decoder asks for a piece only once all before it
	// has been taken, which keeps the plain records between them in their place.
	decoder, err := zstd.NewReader(pieces, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderMaxMemory(maxWindow))
	if err != nil {
		return err
	}
	defer decoder.Close()
	unpacked := bufio.NewReaderSize(decoder, bufferSize)
	for {
		record, err := takeRecord(unpacked)
		switch {
		case pieces.err != nil:
			return pieces.err
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			// perf never ends its zstd frame, so only a part of a record shows a loss.
			s.cut = s.cut || unpacked.Buffered() > 0
			return nil
		case err != nil:
			return s.damaged(fmt.Errorf("in compressed data: %w", err))
		}
		if err := visit(record); err != nil {
			return err
		}
	}
}

// packedPieces reads the compressed records of a stream as the one zstd frame
// that they are, and visits the plain records that it passes.
type packedPieces struct {
	stream *stream
	visit  func(record []byte) error
	piece  []byte
	// err is kept here because the decoder may hide or reword it.
	err error
}

// advance reports whether it found another piece.
func (p *packedPieces) advance() bool {
	for len(p.piece) == 0 && p.err == nil {
		record, err := p.stream.stored()
		switch {
		case errors.Is(err, io.EOF):
			return false
		case err != nil:
			p.err = err
		case perfevent.KindOf(record) == packedRecord:
			p.piece = record[perfevent.HeaderSize:]
		case perfevent.KindOf(record) == paddedRecord:
			c := decode.At(record, perfevent.HeaderSize)
			p.piece = c.Bytes(c.Uint(8))
			if c.Failed {
				p.err = p.stream.damaged(errors.New("compressed data is longer than its record"))
			}
		default:
			p.err = p.visit(record)
		}
	}
	return p.err == nil
}

func (p *packedPieces) Read(to []byte) (int, error) {
	if !p.advance() {
		return 0, io.EOF
	}
	n := copy(to, p.piece)
	p.piece = p.piece[n:]
	return n, nil
}
