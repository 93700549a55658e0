package rootfs

import (
	"runtime"
	"sync"
	"weak"

	"golang.org/x/sys/unix"
)

// A directory is told by its mount, since what lies below it differs between
// mounts. An open Root keeps the id of its mount from being used again.
type directory struct{ mount, inode uint64 }

var shared = struct {
	sync.Mutex
	roots map[directory]weak.Pointer[Root]
}{roots: map[directory]weak.Pointer[Root]{}}

// Shared is New, but gives all who open one directory the same Root, so that the
// processes of a container cost one descriptor. The collector closes that once
// nobody has the Root. Before Linux 5.8 each gets its own.
func Shared(dirfd int, path string) (*Root, error) {
	root, err := New(dirfd, path)
	if err != nil {
		return nil, err
	}
	id, known := root.directory()
	if !known {
		return root, nil
	}
	shared.Lock()
	defer shared.Unlock()
	if earlier := shared.roots[id].Value(); earlier != nil {
		_ = root.dir.Close()
		return earlier, nil
	}
	shared.roots[id] = weak.Make(root)
	runtime.AddCleanup(root, forget, id)
	return root, nil
}

func (r *Root) directory() (id directory, known bool) {
	var info unix.Statx_t
	err := unix.Statx(int(r.dir.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_MNT_ID, &info)
	return directory{info.Mnt_id, info.Ino}, err == nil && info.Mask&unix.STATX_MNT_ID != 0
}

// forget drops the entry of a Root that has gone, unless it was opened again.
func forget(id directory) {
	shared.Lock()
	defer shared.Unlock()
	if shared.roots[id].Value() == nil {
		delete(shared.roots, id)
	}
}
