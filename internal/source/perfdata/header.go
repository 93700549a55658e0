package perfdata

import (
	"errors"
	"fmt"
	"io"
	"math"

	"gostack/internal/format/decode"
	"gostack/internal/format/perfevent"
)

// What a file starts with. A big-endian machine writes the magic backwards.
const (
	magic          = "PERFILE2"
	bigEndianMagic = "2ELIFREP"
	oldMagic       = "PERFFILE"
)

const (
	pipeHeaderSize = 16
	fileHeaderSize = 104
	// The offsets of the fields of a file's header.
	headerSizeAt = 8
	attrSizeAt   = 16
	attrsAt      = 24
	dataAt       = 40
	featureBitAt = 72

	sectionSize = 16
	// maxSection bounds a section that is read whole.
	maxSection = 64 << 20
)

// MagicSize is how many bytes Recognize needs.
const MagicSize = len(magic)

// Recognize reports whether some input starts as a perf.data does.
func Recognize(start []byte) bool {
	text := string(decode.Slice(start, 0, uint64(MagicSize)))
	return text == magic || text == bigEndianMagic || text == oldMagic
}

// isPipe checks the start of the header, and tells its two forms apart.
func isPipe(name string, start []byte) (bool, error) {
	switch string(decode.Slice(start, 0, uint64(MagicSize))) {
	case magic:
	case bigEndianMagic:
		return false, fmt.Errorf("%s: it was recorded on a big-endian machine, which gostack does not read", name)
	case oldMagic:
		return false, fmt.Errorf("%s: it is in the first format of perf.data, which gostack does not read; record with a newer perf", name)
	default:
		return false, fmt.Errorf("%s: it is not a perf.data", name)
	}
	if len(start) < pipeHeaderSize {
		return false, cutInHeader(name)
	}
	size := decode.Uint(start, headerSizeAt, 8)
	if size != pipeHeaderSize && size < fileHeaderSize {
		return false, damaged(name, headerSizeAt, "its header cannot have %d bytes", size)
	}
	return size == pipeHeaderSize, nil
}

func cutInHeader(name string) error {
	return fmt.Errorf("%s: it was cut off within its header, before any sample", name)
}

// A section is a range of a file.
type section struct{ offset, size uint64 }

func sectionAt(data []byte, offset uint64) section {
	return section{decode.Uint(data, offset, 8), decode.Uint(data, offset+8, 8)}
}

func (s section) possible() bool {
	return s.offset <= math.MaxInt64 && s.size <= math.MaxInt64-s.offset
}

// A seekable is a perf.data in the form that has a table of sections.
type seekable struct {
	name string
	io.ReaderAt
	size int64
	data section
}

// errBeyondEnd means that the file ends before a section does.
var errBeyondEnd = errors.New("beyond the end")

// read reads a section. The field that describes it is at an offset.
func (f *seekable) read(s section, describedAt uint64, what string) ([]byte, error) {
	if !s.possible() || s.size > maxSection {
		return nil, damaged(f.name, int64(describedAt), "%s would be %d bytes at offset %d; the limit is 64 MiB", what, s.size, s.offset)
	}
	if s.offset+s.size > uint64(f.size) {
		return nil, errBeyondEnd
	}
	data := make([]byte, s.size)
	if n, err := f.ReadAt(data, int64(s.offset)); n < len(data) {
		return nil, fmt.Errorf("cannot read %s: %w", f.name, err)
	}
	return data, nil
}

// records returns the stream of the data section. Its size is 0 if perf was
// killed, and then the records go on to the end of the file.
func (f *seekable) records() *stream {
	start := int64(f.data.offset)
	var end int64
	if f.data.size != 0 {
		end = start + int64(f.data.size)
	}
	return newStream(f.name, io.NewSectionReader(f, start, max(f.size-start, 0)), start, end)
}

// readHeader reads all that a file has outside its records.
func (r *Recording) readHeader(f *seekable) error {
	header, err := f.read(section{0, fileHeaderSize}, 0, "the header")
	if err == nil {
		f.data = sectionAt(header, dataAt)
		if !f.data.possible() || f.data.offset < fileHeaderSize {
			return damaged(f.name, dataAt, "the records would be %d bytes at offset %d", f.data.size, f.data.offset)
		}
		err = r.readAttrs(f, header)
	}
	if errors.Is(err, errBeyondEnd) {
		return cutInHeader(f.name)
	}
	if err != nil {
		return err
	}
	if f.data.size == 0 {
		r.unfinished = true
		return nil
	}
	err = r.readFeatures(f, header)
	if errors.Is(err, errBeyondEnd) {
		r.unfinished = true
		return nil
	}
	return err
}

// readBefore reads a section that perf writes before the records. One that lies
// beyond the file's end although the records start within it is not cut off, but wrong.
func (f *seekable) readBefore(s section, describedAt uint64, what string) ([]byte, error) {
	data, err := f.read(s, describedAt, what)
	if errors.Is(err, errBeyondEnd) && f.data.offset <= uint64(f.size) {
		return nil, damaged(f.name, int64(describedAt), "%s would be %d bytes at offset %d, beyond the end", what, s.size, s.offset)
	}
	return data, err
}

func (r *Recording) readAttrs(f *seekable, header []byte) error {
	table := sectionAt(header, attrsAt)
	each := decode.Uint(header, attrSizeAt, 8)
	if each < smallestAttr+sectionSize || table.size == 0 || table.size%each != 0 {
		return damaged(f.name, attrSizeAt, "%d bytes cannot describe events in %d bytes each", table.size, each)
	}
	entries, err := f.readBefore(table, attrsAt, "the list of events")
	if err != nil {
		return err
	}
	for at := uint64(0); at < table.size; at += each {
		idsAt := at + each - sectionSize
		ids, err := f.readBefore(sectionAt(entries, idsAt), table.offset+idsAt, "the ids of an event")
		if err != nil {
			return err
		}
		if err := r.events.add(perfevent.ParseAttr(entries[at:idsAt]), ids); err != nil {
			return damaged(f.name, int64(table.offset+at), "%w", err)
		}
	}
	return nil
}

// readFeatures reads the sections after the records. Their table has an entry
// for each bit that is set in the header.
func (r *Recording) readFeatures(f *seekable, header []byte) error {
	entryAt := f.data.offset + f.data.size
	bits := header[featureBitAt:]
	for id := range feature(8 * len(bits)) {
		if bits[id/8]>>(id%8)&1 == 0 {
			continue
		}
		entry, err := f.read(section{entryAt, sectionSize}, dataAt, "the table after the records")
		if err != nil {
			return err
		}
		if parse := featureParsers[id]; parse != nil {
			place := sectionAt(entry, 0)
			data, err := f.read(place, entryAt, "a section")
			if err != nil {
				return err
			}
			if err := parse(r, data); err != nil {
				return damaged(f.name, int64(place.offset), "%w", err)
			}
		}
		entryAt += sectionSize
	}
	return nil
}
