package saved

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// Past freeBytes, gzip may expand at most maxRatio times. A dump of 10,000
// identical threads expands about 150 times, and a bomb 1,000.
const (
	freeBytes = 16 << 20
	maxRatio  = 400
)

// plain undoes gzip, and the UTF-16 that a redirection in PowerShell makes.
func plain(r io.Reader) (*bufio.Reader, error) {
	counted := &counter{Reader: r}
	in := bufio.NewReaderSize(counted, 64<<10)
	if magic, _ := in.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, fmt.Errorf("damaged gzip: %w", err)
		}
		in = bufio.NewReaderSize(&bounded{counter{Reader: unzipped}, counted}, 64<<10)
	}
	switch mark, _ := in.Peek(2); string(mark) {
	case "\xff\xfe":
		return bufio.NewReader(&wide{in: in, order: binary.LittleEndian}), nil
	case "\xfe\xff":
		return bufio.NewReader(&wide{in: in, order: binary.BigEndian}), nil
	}
	return in, nil
}

type counter struct {
	io.Reader
	bytes int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

type bounded struct {
	expanded   counter
	compressed *counter
}

func (b *bounded) Read(p []byte) (int, error) {
	if b.expanded.bytes > freeBytes+maxRatio*b.compressed.bytes {
		return 0, fmt.Errorf("it expands more than %d times; if you trust it, gunzip it first", maxRatio)
	}
	return b.expanded.Read(p)
}

// wide turns UTF-16 into UTF-8.
type wide struct {
	in    *bufio.Reader
	order binary.ByteOrder
	rest  []byte
}

func (w *wide) unit() (rune, error) {
	var unit [2]byte
	_, err := io.ReadFull(w.in, unit[:])
	return rune(w.order.Uint16(unit[:])), err
}

func (w *wide) Read(p []byte) (int, error) {
	for len(w.rest) == 0 || len(w.rest) < len(p) && w.in.Buffered() >= 4 {
		r, err := w.unit()
		if err != nil {
			return 0, err
		}
		if utf16.IsSurrogate(r) {
			low, _ := w.unit() // without it the pair is U+FFFD
			r = utf16.DecodeRune(r, low)
		}
		w.rest = utf8.AppendRune(w.rest, r)
	}
	n := copy(p, w.rest)
	w.rest = w.rest[n:]
	return n, nil
}
