package ptrace_test

import (
	"bytes"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
	"gostack/ptrace"
)

func TestReadRangesGivesWhatCanBeRead(t *testing.T) {
	page := os.Getpagesize()
	region, err := unix.Mmap(-1, 0, 8*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(region) }()
	// Page 3 is never touched, and so is not resident.
	for _, number := range []int{0, 2, 4, 7} {
		copy(region[number*page:], bytes.Repeat([]byte{byte(number + 1)}, page))
	}
	dir, err := procfs.Open(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	memory, err := ptrace.OpenMemory(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer memory.Close()

	inRegion := func(number int) unix.RemoteIovec {
		return unix.RemoteIovec{Base: uintptr(unsafe.Pointer(&region[number*page])), Len: page}
	}
	// No process has its first page mapped.
	hole := unix.RemoteIovec{Len: page}
	for name, c := range map[string]struct {
		ranges []unix.RemoteIovec
		// want has the byte that fills each page that can be read.
		want []byte
	}{
		"resident":     {[]unix.RemoteIovec{inRegion(0), inRegion(2), inRegion(7)}, []byte{1, 3, 8}},
		"not resident": {[]unix.RemoteIovec{inRegion(2), inRegion(3), inRegion(4)}, []byte{3, 0, 5}},
		"hole":         {[]unix.RemoteIovec{hole}, nil},
	} {
		got := bytes.Repeat([]byte{0xff}, len(c.ranges)*page)
		got = got[:memory.ReadRanges(os.Getpid(), got, c.ranges)]
		var want []byte
		for _, fill := range c.want {
			want = append(want, bytes.Repeat([]byte{fill}, page)...)
		}
		if !bytes.Equal(got, want) {
			t.Errorf("%s: got %d bytes, which are not the %d pages of %v", name, len(got), len(c.want), c.want)
		}
	}
}
