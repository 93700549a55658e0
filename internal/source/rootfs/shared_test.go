package rootfs

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestOneDirectoryIsOpenedOnce(t *testing.T) {
	open := func(dir string) *Root {
		root, err := Shared(unix.AT_FDCWD, dir)
		if err != nil {
			t.Fatal(err)
		}
		return root
	}
	dir := t.TempDir()
	first := open(dir)
	if _, known := first.directory(); !known {
		t.Skip("needs Linux 5.8")
	}
	if open(dir+"/.") != first || open(t.TempDir()) == first {
		t.Error("want one root for each directory")
	}
}
