package supervise

import (
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRelayKeepsOrderAndDoesNotWaitForADaemon(t *testing.T) {
	reader, writer := pipe(t)
	r, err := newRelay(writer, writer)
	check(t, err)
	stdout, stderr := r.childEnds()
	daemon, err := unix.FcntlInt(stdout.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	check(t, err)
	defer unix.Close(daemon)
	for i, to := range []*os.File{stdout, stderr, stdout} {
		_, err := to.Write([]byte{'a' + byte(i)})
		check(t, err)
	}
	r.begin()
	r.finish()
	check(t, writer.Close())
	if got, err := io.ReadAll(reader); string(got) != "abc" {
		t.Fatalf("got %q, %v", got, err)
	}
}
