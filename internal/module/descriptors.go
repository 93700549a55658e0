package module

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/source/rootfs"
)

// errNoDescriptor says nothing about the file, which may well be there.
var errNoDescriptor = errors.New("gostack has run out of file descriptors; raise the limit with ulimit -n")

func outOfDescriptors(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)
}

// withDescriptors runs open, and again for a moment while it fails for want of
// descriptors, since other goroutines hold most of theirs only briefly. It
// returns errNoDescriptor if none comes free, and does not wait again until one has.
func (fs *Files) withDescriptors(open func() error) error {
	const longestWait = 64 * time.Millisecond
	for wait := time.Millisecond; ; wait *= 2 {
		err := open()
		if err == nil {
			fs.starved.Store(false)
		}
		if !outOfDescriptors(err) {
			return err
		}
		if wait > longestWait || fs.starved.Load() {
			fs.starved.Store(true)
			return errNoDescriptor
		}
		time.Sleep(wait)
	}
}

// open opens a path inside a root.
func (fs *Files) open(root *rootfs.Root, path string) (handle *os.File, err error) {
	err = fs.withDescriptors(func() (err error) {
		handle, err = root.Open(path)
		return err
	})
	return handle, err
}
