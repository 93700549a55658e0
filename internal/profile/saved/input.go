package saved

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Past freeBytes, gzip may expand at most maxRatio times. A dump of 10,000
// identical threads expands about 150 times, and a bomb 1,000.
const (
	freeBytes = 16 << 20
	maxRatio  = 400
)

// plain undoes gzip, and the byte order mark and the UTF-16 that a redirection
// in PowerShell makes.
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
	return bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), 64<<10), nil
}

// A counter counts the bytes that pass through it.
type counter struct {
	io.Reader
	bytes int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

// A bounded reader fails when its data has expanded too much.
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
