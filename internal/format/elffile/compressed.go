package elffile

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"math/bits"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"gostack/internal/format/decode"
)

const (
	// MaxInflated bounds one piece of a compressed section held in memory.
	MaxInflated = 512 << 20
	// maxRatio bounds a section's size by its stored size. Real DWARF shrinks
	// less than 20 times; a compression bomb shrinks a thousand times or more.
	maxRatio = 200
	// keepWhole is the size up to which all that was inflated stays in memory.
	keepWhole = 32 << 20
	// oldMagic starts a .zdebug section. A big-endian size follows it.
	oldMagic = "ZLIB"
)

// A Reader gives pieces of a section that may be compressed. It inflates only
// as far as asked, and of a large section keeps only the last piece.
// The zero value is an empty section.
type Reader struct {
	name   string
	size   uint64
	open   func() (io.Reader, error) // nil if the section is not compressed
	stream io.Reader
	// held is the section's contents from heldAt to where the stream stands.
	held   []byte
	heldAt uint64
	err    error
}

// Open returns a reader of a section such as .debug_info, or of its older
// compressed form, .zdebug_info.
func (f *File) Open(name string) *Reader {
	s := f.Section(name)
	if s == nil {
		s = f.Section(strings.Replace(name, ".debug_", ".zdebug_", 1))
	}
	data := f.Bytes(s)
	r := &Reader{name: name}
	c := decode.At(data, 0)
	method := elf.COMPRESS_ZLIB
	switch {
	case s != nil && s.Flags&elf.SHF_COMPRESSED != 0:
		// In a 64-bit file, padding follows the type.
		method = elf.CompressionType(uint32(c.Uint(f.Word)))
		r.size = c.Uint(f.Word)
		c.Skip(uint64(f.Word)) // the alignment
	case s != nil && s.Name != name && bytes.HasPrefix(data, []byte(oldMagic)):
		c.Skip(uint64(len(oldMagic)))
		r.size = bits.ReverseBytes64(c.Uint(8))
	default:
		r.size = uint64(len(data))
		r.held = data
		return r
	}
	packed := decode.From(data, c.Offset())
	if r.size > max(uint64(len(packed))*maxRatio, keepWhole) {
		r.err = fmt.Errorf("%s claims to inflate %d bytes to %d, which is past the limit", name, len(packed), r.size)
	}
	r.open = func() (io.Reader, error) { return inflate(method, packed) }
	return r
}

func inflate(method elf.CompressionType, packed []byte) (io.Reader, error) {
	switch method {
	case elf.COMPRESS_ZLIB:
		// The checksum comes at the end, which we seldom reach: skip the zlib layer.
		return flate.NewReader(bytes.NewReader(decode.From(packed, 2))), nil
	case elf.COMPRESS_ZSTD:
		return zstd.NewReader(bytes.NewReader(packed), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	}
	return nil, fmt.Errorf("unknown compression type %d", method)
}

// Size returns the section's size once inflated.
func (r *Reader) Size() uint64 { return r.size }

// All returns the whole section.
func (r *Reader) All() ([]byte, error) { return r.Read(0, r.size) }

// Read returns up to n bytes at an offset: fewer only at the section's end.
// They stay valid after later reads.
func (r *Reader) Read(offset, n uint64) ([]byte, error) {
	if offset >= r.size {
		return nil, nil
	}
	n = min(n, r.size-offset)
	if offset < r.heldAt || offset+n > r.heldAt+uint64(len(r.held)) {
		if r.err != nil {
			return nil, r.err
		}
		if n > MaxInflated {
			return nil, fmt.Errorf("%s: %d bytes at once is past the limit of %d", r.name, n, MaxInflated)
		}
		if err := r.advance(offset, offset+n); err != nil {
			r.err = fmt.Errorf("%s: %w", r.name, err)
			return nil, r.err
		}
	}
	return r.held[offset-r.heldAt:][:n:n], nil
}

// advance inflates until the bytes from start to end are held.
func (r *Reader) advance(start, end uint64) error {
	if r.stream == nil || start < r.heldAt {
		stream, err := r.open()
		if err != nil {
			return err
		}
		r.stream, r.held, r.heldAt = stream, nil, 0
	}
	if r.size > keepWhole {
		if err := r.moveWindow(start, end); err != nil {
			return err
		}
	} else if r.held == nil {
		// Pages that are never written cost nothing, and growing would copy. slices.Grow would write them all.
		r.held = make([]byte, 0, r.size)
	}
	n, err := io.ReadFull(r.stream, r.held[len(r.held):end-r.heldAt])
	r.held = r.held[:len(r.held)+n]
	return err
}

// moveWindow drops what lies before start, and makes room up to end. It takes
// new memory, since callers may still have the old.
func (r *Reader) moveWindow(start, end uint64) error {
	if reached := r.heldAt + uint64(len(r.held)); start > reached {
		if _, err := io.CopyN(io.Discard, r.stream, int64(start-reached)); err != nil {
			return err
		}
	}
	kept := decode.From(r.held, start-r.heldAt)
	r.held = append(make([]byte, 0, end-start), kept...)
	r.heldAt = start
	return nil
}
