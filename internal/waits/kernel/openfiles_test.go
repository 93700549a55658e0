package kernel

import (
	"io/fs"
	"testing"

	"golang.org/x/sys/unix"

	"gostack/internal/waits"
)

func TestDescriptorsThatCannotBeListedAreUnknownAndNotAbsent(t *testing.T) {
	for errno, want := range map[unix.Errno]struct{ cut, hidden bool }{
		unix.EMFILE: {cut: true}, unix.ENFILE: {cut: true}, unix.EACCES: {hidden: true}, unix.ENOENT: {},
	} {
		var files openFiles
		files.passOver(1, &fs.PathError{Err: errno})
		if files.cut != want.cut || len(files.hidden) > 0 != want.hidden {
			t.Errorf("%v gives %+v", errno, files)
		}
	}
	k := &Kernel{}
	k.files = k.search(nil)
	if doubt := k.Unseen(waits.Descriptor{}, waits.File{}, nil); doubt != waits.GraveDoubt {
		t.Errorf("with no list of processes, the doubt is %v", doubt)
	}
}
