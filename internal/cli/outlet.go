package cli

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// stallTime is how long a reader may take nothing once we have been told to end.
const stallTime = 2 * time.Second

var errStalled = fmt.Errorf("its reader took nothing for %v after gostack was told to end", stallTime)

// An outlet writes to a file whose reader may leave or stall. It fails with
// EPIPE where os.File would end us with SIGPIPE. It waits for a slow reader as
// long as that takes, until hurry is closed.
type outlet struct {
	file  *os.File
	hurry <-chan struct{}
	// shared is set while another writer may have left a line unfinished. The
	// next write then starts a new one.
	shared atomic.Bool

	mu      sync.Mutex
	stalled bool
}

var brokenPipes = make(chan os.Signal, 1)

func (o *outlet) Write(p []byte) (int, error) {
	if !o.shared.Swap(false) {
		return o.write(p)
	}
	n, err := o.write(append([]byte{'\n'}, p...))
	return max(n-1, 0), err
}

func (o *outlet) write(p []byte) (int, error) {
	signal.Notify(brokenPipes, unix.SIGPIPE)
	if o.hurry == nil {
		return o.file.Write(p)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	// Small pieces tell a slow reader from one that has stalled.
	const pieceSize = 16 << 10
	written := 0
	for piece := range slices.Chunk(p, pieceSize) {
		if err := o.writePiece(piece); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

func (o *outlet) writePiece(piece []byte) error {
	if o.stalled {
		return errStalled
	}
	// A blocking write cannot be interrupted, so it is left behind with a copy of its own.
	piece = slices.Clone(piece)
	done := make(chan error, 1)
	go func() {
		_, err := o.file.Write(piece)
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-o.hurry:
	}
	select {
	case err := <-done:
		return err
	case <-time.After(stallTime):
		o.stalled = true
		return errStalled
	}
}
