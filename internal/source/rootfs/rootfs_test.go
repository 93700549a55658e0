package rootfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestPathsStayInsideAndOpenOnlyFiles(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(
		os.MkdirAll(dir+"/root/sub", 0o755), os.WriteFile(dir+"/secret", []byte("outside"), 0o644), os.WriteFile(dir+"/root/secret", []byte("inside"), 0o644),
		os.Symlink("/secret", dir+"/root/sub/absolute"), os.Symlink("../../secret", dir+"/root/sub/up"), os.Symlink("/sub", dir+"/root/dir"),
		os.Symlink(dir+"/secret", dir+"/root/out"), os.Symlink("loop", dir+"/root/loop"), unix.Mkfifo(dir+"/root/fifo", 0o644),
	); err != nil {
		t.Fatal(err)
	}
	root, err := New(unix.AT_FDCWD, dir+"/root")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]error{
		"/secret": nil, "../../secret": nil, "/sub/absolute": nil, "sub/up": nil, "dir/./up": nil,
		"out": fs.ErrNotExist, "loop": unix.ELOOP, "fifo": ErrNotRegular, "sub": ErrNotRegular,
	} {
		f, err := root.Open(path)
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", path, err, want)
		} else if err == nil {
			if data, _ := io.ReadAll(f); string(data) != "inside" {
				t.Errorf("%s holds %q", path, data)
			}
			_ = f.Close()
		}
	}
	for _, path := range []string{"/dev/null", "/proc/self/status"} {
		if _, err := OpenAt(unix.AT_FDCWD, path); !errors.Is(err, ErrNotRegular) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
