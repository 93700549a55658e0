package core

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"

	"gostack/internal/format/elffile"
)

const (
	// maxWindow bounds a decompressor's memory. It is what zstd itself allows
	// unless told otherwise, and twice what "xz -9" needs.
	maxWindow = 128 << 20
	// maxUnpacked bounds the size of a core, with its zeros.
	maxUnpacked = 1 << 40
	// Other data than zeros may take freeAllowance, and maxRatio times the input.
	freeAllowance, maxRatio = 1 << 30, 256
	// maxTrailer is room for the section headers that follow gcore's segments.
	maxTrailer = 16 << 20
	// chunkSize holds the headers of all but the most extreme cores.
	chunkSize = 4 << 20
)

// A packer is a compressed format.
type packer struct {
	name, magic string
	open        func(io.Reader) (io.Reader, error)
}

func openZstd(r io.Reader) (io.Reader, error) {
	// Without concurrency the decoder has no goroutines, and needs no Close.
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderMaxMemory(maxWindow))
}

func openLZ4(r io.Reader) (io.Reader, error) { return lz4.NewReader(r), nil }

var packers = []packer{
	{"zstd", "\x28\xb5\x2f\xfd", openZstd},
	{"zstd", "\x50\x2a\x4d\x18", openZstd}, // pzstd starts with a frame to skip
	{"lz4", "\x04\x22\x4d\x18", openLZ4},
	{"lz4", "\x02\x21\x4c\x18", openLZ4}, // lz4 -l
	{"xz", "\xfd7zXZ\x00", func(r io.Reader) (io.Reader, error) { return xz.ReaderConfig{DictCap: maxWindow}.NewReader(r) }},
	{"gzip", "\x1f\x8b", func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
}

// packerOf returns the format of a compressed file, or nil.
func packerOf(head []byte) *packer {
	for i := range packers {
		if bytes.HasPrefix(head, []byte(packers[i].magic)) {
			return &packers[i]
		}
	}
	return nil
}

// unpack copies a core, compressed or not, into a spool. The error says why it
// stopped before the end; what it has copied by then stays.
func unpack(ctx context.Context, input io.Reader, to *spool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A pipe may stall, and a decompressor may work long for no output, so
	// those run where the deadline need not wait for them.
	from := &inflater{ctx: ctx, input: input, chunks: make(chan []byte)}
	go from.run()
	limit := uint64(maxUnpacked)
	for {
		var chunk []byte
		select {
		case chunk = <-from.chunks:
		case <-ctx.Done():
		}
		switch {
		case ctx.Err() != nil:
			return errors.New("it took too long; raise --deadline")
		case chunk == nil:
			return from.err
		case to.size == 0:
			l, err := readLayout(bytes.NewReader(chunk))
			if err == nil {
				limit = min(limit, l.end+maxTrailer+128*uint64(len(l.loads)))
			} else if !errors.Is(err, errHeadersCut) {
				return from.refusal(err)
			}
		}
		if err := to.write(chunk); err != nil {
			return err
		}
		switch {
		case to.size > maxUnpacked:
			return errors.New("it is larger than the limit of 1 TiB")
		case to.size > limit:
			return errors.New("it goes on far past the end that its headers give")
		case to.stored > freeAllowance+maxRatio*from.consumed.Load():
			return fmt.Errorf("it grows past the limit of 1 GiB and %d times its own size; if you trust it, unpack it yourself", maxRatio)
		}
	}
}

// An inflater hands out a stream's contents in chunks. Each is good until the
// next is received.
type inflater struct {
	ctx      context.Context
	input    io.Reader
	consumed atomic.Uint64
	chunks   chan []byte
	// packer is set before the first chunk, and err before chunks is closed.
	packer *packer
	err    error
}

func (f *inflater) Read(p []byte) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := f.input.Read(p)
	f.consumed.Add(uint64(n))
	return n, err
}

func (f *inflater) run() {
	defer close(f.chunks)
	var err error
	fault := elffile.Guard(func() { err = f.inflate() })
	err = cmp.Or(fault, err)
	switch {
	case err == nil || f.packer == nil:
		f.err = err
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		f.err = fmt.Errorf("its %s stream is cut short", f.packer.name)
	default:
		f.err = fmt.Errorf("its %s stream is damaged or needs more than 128 MiB to unpack (%w), so what came out of it may be wrong", f.packer.name, err)
	}
}

func (f *inflater) inflate() (err error) {
	buffered := bufio.NewReaderSize(f, 64<<10)
	var stream io.Reader = buffered
	// If peeking fails, the next read fails in the same way.
	head, _ := buffered.Peek(8)
	f.packer = packerOf(head)
	if f.packer != nil {
		stream, err = f.packer.open(buffered)
		if err != nil {
			return err
		}
	}
	chunk, spare := make([]byte, chunkSize), make([]byte, chunkSize)
	for ; err == nil; chunk, spare = spare, chunk {
		// io.ReadFull would report the end of the stream as it does a cut in it.
		filled := 0
		for filled < len(chunk) && err == nil {
			var n int
			n, err = stream.Read(chunk[filled:])
			filled += n
		}
		if filled == 0 {
			break
		}
		select {
		case f.chunks <- chunk[:filled]:
		case <-f.ctx.Done():
			return f.ctx.Err()
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// refusal words what is wrong with the contents of the stream.
func (f *inflater) refusal(err error) error {
	if f.packer == nil {
		return err
	}
	return fmt.Errorf("unpacked with %s, %w", f.packer.name, err)
}
