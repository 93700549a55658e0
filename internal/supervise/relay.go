package supervise

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A relay copies a command's output to ours, to see when there is none.
type relay struct {
	streams []*stream
	start   time.Time
	// last is when output last moved, since start; writing counts writes in progress.
	last, writing atomic.Int64
	copying       sync.WaitGroup
	// dropped is the first error for which output was dropped, or nil.
	dropped atomic.Pointer[error]
}

// A stream is a pipe or a terminal. The command writes to child, and we copy
// what comes out of from.
type stream struct {
	from, child, to *os.File
	terminal        bool
}

func newRelay(stdout, stderr *os.File) (*relay, error) {
	r := &relay{start: time.Now()}
	targets := []*os.File{stdout, stderr}
	// Through one stream, output and errors that share a file keep their order.
	if sameFile(stdout, stderr) {
		targets = targets[:1]
	}
	for _, to := range targets {
		s := &stream{to: to}
		if err := s.open(); err != nil {
			return nil, err
		}
		r.streams = append(r.streams, s)
	}
	r.resize()
	return r, nil
}

func sameFile(a, b *os.File) bool {
	aInfo, aErr := a.Stat()
	bInfo, bErr := b.Stat()
	return aErr == nil && bErr == nil && os.SameFile(aInfo, bInfo)
}

func (s *stream) open() error {
	modes, err := unix.IoctlGetTermios(int(s.to.Fd()), unix.TCGETS)
	if err == nil {
		return s.openTerminal(modes)
	}
	s.from, s.child, err = os.Pipe()
	return err
}

// openTerminal gives the command a terminal, so that it colours and buffers
// its output as it would without us.
func (s *stream) openTerminal(modes *unix.Termios) error {
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	s.from = os.NewFile(uintptr(master), "/dev/ptmx")
	s.terminal = true
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	if err != nil {
		return err
	}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return err
	}
	s.child, err = os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	modes.Oflag &^= unix.OPOST // Our own terminal adds the carriage returns.
	return unix.IoctlSetTermios(int(s.child.Fd()), unix.TCSETS, modes)
}

// control calls use with the descriptor, which Fd would make blocking.
func (s *stream) control(use func(fd int)) {
	if raw, err := s.from.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

func (r *relay) resize() {
	for _, s := range r.streams {
		if size, err := unix.IoctlGetWinsize(int(s.to.Fd()), unix.TIOCGWINSZ); err == nil && s.terminal {
			s.control(func(fd int) { _ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, size) })
		}
	}
}

func (r *relay) childEnds() (stdout, stderr *os.File) {
	return r.streams[0].child, r.streams[len(r.streams)-1].child
}

// begin starts to copy, once the command has its ends.
func (r *relay) begin() {
	// A write to a reader that has left then fails, where it would have ended us.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	for _, s := range r.streams {
		_ = s.child.Close()
		r.copying.Go(func() { r.copy(s) })
	}
}

func (r *relay) copy(s *stream) {
	// If our reader leaves, the command learns of it as it would have without us.
	defer s.from.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := s.from.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			r.drain(s, buffer)
		}
		if err != nil || !r.write(s, buffer[:n]) {
			return
		}
	}
}

// drain copies what is waiting, but not all that a daemon may go on to write.
func (r *relay) drain(s *stream, buffer []byte) {
	const largestPipe = 1 << 20
	s.control(func(fd int) {
		for copied := 0; copied < largestPipe; {
			n, err := unix.Read(fd, buffer)
			if err != nil || n == 0 || !r.write(s, buffer[:n]) {
				return
			}
			copied += n
		}
	})
}

// write reports whether to go on copying.
func (r *relay) write(s *stream, data []byte) bool {
	r.writing.Add(1)
	defer r.writing.Add(-1)
	_, err := s.to.Write(data)
	r.last.Store(int64(time.Since(r.start)))
	// A command can outlive a full disk, but closing its pipe would kill it.
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) || errors.Is(err, unix.EFBIG) {
		r.dropped.CompareAndSwap(nil, new(errors.Unwrap(err)))
		return true
	}
	return err == nil
}

// loss says why some output was dropped, or returns nil. r may be nil.
func (r *relay) loss() error {
	if r == nil || r.dropped.Load() == nil {
		return nil
	}
	return fmt.Errorf("some of the command's output was lost: %w", *r.dropped.Load())
}

// silence returns how long there has been no output. A command that our own
// reader is holding up is not silent.
func (r *relay) silence() time.Duration {
	if r.writing.Load() > 0 {
		return 0
	}
	return time.Since(r.start) - time.Duration(r.last.Load())
}

// finish copies the last of the output, without waiting for a daemon that
// still has the other end.
func (r *relay) finish() {
	for _, s := range r.streams {
		_ = s.from.SetReadDeadline(time.Now())
	}
	r.copying.Wait()
}
