package core

import (
	"bytes"
	"context"
	"debug/elf"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
	"golang.org/x/sys/unix"
)

var writers = map[string]func(io.Writer) (io.WriteCloser, error){
	"zstd": func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) },
	"xz":   func(w io.Writer) (io.WriteCloser, error) { return xz.NewWriter(w) },
	"gzip": func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
	"lz4": func(w io.Writer) (io.WriteCloser, error) {
		packer := lz4.NewWriter(w)
		return packer, packer.Apply(lz4.BlockSizeOption(lz4.Block64Kb))
	},
}

func pack(t testing.TB, format string, data []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	w, err := writers[format](&packed)
	if err == nil {
		_, err = w.Write(data)
	}
	if err != nil || w.Close() != nil {
		t.Fatalf("cannot compress with %s: %v", format, err)
	}
	return packed.Bytes()
}

func testSpool(t *testing.T) *spool {
	t.Helper()
	t.Setenv("TMPDIR", t.TempDir())
	s, err := newSpool()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.file.Close() })
	return s
}

// withHeap is a core that ends in some memory.
func withHeap(heap []byte) []byte {
	b := crashed(abis["amd64"])
	b.loads = append(b.loads, load{1 << 32, uint64(len(heap)), elf.PF_R | elf.PF_W, heap})
	return b.bytes()
}

func TestBrokenStreamGivesTheThreadsAndSaysSo(t *testing.T) {
	heap := make([]byte, 600<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(heap)
	for format := range writers {
		packed := pack(t, format, withHeap(heap))
		flipped := bytes.Clone(packed)
		flipped[len(flipped)-5000] ^= 1
		for want, data := range map[string][]byte{"stream is cut short": packed[:len(packed)*2/3], "stream is damaged": flipped} {
			c, err := fromStream(t.Context(), bytes.NewReader(data))
			if err != nil {
				t.Fatalf("%s: %v", format, err)
			}
			if notes := strings.Join(c.Process().Notes, "\n"); len(c.threads) != 2 || !strings.Contains(notes, format+" "+want) {
				t.Errorf("%s: want %q, got %q", format, want, notes)
			}
			c.Close()
		}
	}
}

func TestZerosTakeNoSpace(t *testing.T) {
	heap := make([]byte, 40<<20)
	heap[20<<20] = 1
	plain, s := withHeap(heap), testSpool(t)
	if err := unpack(t.Context(), bytes.NewReader(pack(t, "zstd", plain)), s); err != nil {
		t.Fatal(err)
	}
	var info unix.Stat_t
	if err := unix.Fstat(int(s.file.Fd()), &info); err != nil || info.Blocks*512 > 8<<20 || info.Nlink != 0 {
		t.Errorf("the copy has %d blocks and %d names (%v)", info.Blocks, info.Nlink, err)
	}
	if !bytes.Equal(read(s.file, 0, uint64(len(plain))+1), plain) {
		t.Error("the copy differs")
	}
}

// endless repeats its bytes for ever.
type endless struct {
	data []byte
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.data[e.at:])
	e.at = (e.at + n) % len(e.data)
	return n, nil
}

func TestBombsAreStopped(t *testing.T) {
	small := crashed(abis["amd64"]).bytes()
	vast := withHeap([]byte{1})
	put(vast, 64+4*56+32, 8, 1<<39)
	put(vast, 64+4*56+40, 8, 1<<39)
	zeros, ones := pack(t, "zstd", make([]byte, 8<<20)), pack(t, "zstd", bytes.Repeat([]byte{1}, 8<<20))
	for _, test := range []struct {
		start, filler []byte
		// stored and room shorten the way to a limit.
		stored, room uint64
		want         string
	}{
		{nil, zeros, 0, 1 << 40, "unpacked with zstd, it is not a core file"},
		{small, zeros, 0, 1 << 40, "far past the end that its headers give"},
		{vast, ones, freeAllowance, 1 << 40, "grows past the limit of 1 GiB and 256 times its own size"},
		{vast, ones, 0, 6 << 20, "more than half of the free space"},
	} {
		s := testSpool(t)
		s.stored, s.room = test.stored, test.room
		input := io.MultiReader(bytes.NewReader(pack(t, "zstd", test.start)), &endless{data: test.filler})
		if err := unpack(t.Context(), input, s); err == nil || !strings.Contains(err.Error(), test.want) || s.size > 64<<20 {
			t.Errorf("want %q, got %v after %d bytes", test.want, err, s.size)
		}
	}
}

// A cancelling reader ends a context once it is reached.
type cancelling context.CancelFunc

func (c cancelling) Read([]byte) (int, error) {
	c()
	return 0, io.EOF
}

func TestStreamWithoutOutputEndsAtTheDeadline(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	skippable := &endless{data: []byte("\x50\x2a\x4d\x18\x00\x00\x00\x00")}
	input := io.MultiReader(io.LimitReader(skippable, 1<<20), cancelling(cancel), skippable)
	if err := unpack(ctx, input, testSpool(t)); err == nil || !strings.Contains(err.Error(), "raise --deadline") {
		t.Fatalf("got %v", err)
	}
}

func TestHugeWindowIsRefused(t *testing.T) {
	const gibibyteWindow = "\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00x"
	if _, err := fromStream(t.Context(), strings.NewReader(gibibyteWindow)); err == nil || !strings.Contains(err.Error(), "128 MiB") {
		t.Fatalf("got %v", err)
	}
}

func FuzzCompressedCore(f *testing.F) {
	for format := range writers {
		f.Add(pack(f, format, crashed(abis["arm"]).bytes()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := fromStream(t.Context(), bytes.NewReader(data)); err == nil {
			defer c.Close()
			if len(capture(c)) == 0 {
				t.Fatal("a core without threads was accepted")
			}
		}
	})
}
