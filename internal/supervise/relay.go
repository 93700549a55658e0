package supervise

import (
	"errors"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A relay copies a command's output to ours, to see when there is none. A nil
// relay does nothing.
type relay struct {
	streams []*stream
	start   time.Time
	// last is when output last moved, since start; writing counts writes in progress.
	last, writing atomic.Int64
	copying       sync.WaitGroup
}

type stream struct {
	from, child, to *os.File
	terminal        bool
}

func newRelay() (*relay, error) {
	r := &relay{start: time.Now()}
	targets := []*os.File{os.Stdout, os.Stderr}
	// Through one stream, output and errors that share a file keep their order.
	out, outErr := os.Stdout.Stat()
	errs, errsErr := os.Stderr.Stat()
	if outErr == nil && errsErr == nil && os.SameFile(out, errs) {
		targets = targets[:1]
	}
	for _, to := range targets {
		s := &stream{to: to}
		var err error
		if modes, notTerminal := unix.IoctlGetTermios(int(to.Fd()), unix.TCGETS); notTerminal == nil {
			err = s.openTerminal(modes)
		} else {
			s.from, s.child, err = os.Pipe()
		}
		if err != nil {
			return nil, err
		}
		r.streams = append(r.streams, s)
	}
	r.resize()
	return r, nil
}

// openTerminal gives the command a terminal, so that it colours and buffers
// its output as it would without us.
func (s *stream) openTerminal(modes *unix.Termios) error {
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	s.from, s.terminal = os.NewFile(uintptr(master), "/dev/ptmx"), true
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	if err = errors.Join(err, unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)); err != nil {
		return err
	}
	if s.child, err = os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		return err
	}
	modes.Oflag &^= unix.OPOST // our own terminal adds the carriage returns
	return unix.IoctlSetTermios(int(s.child.Fd()), unix.TCSETS, modes)
}

// control calls use with the descriptor, which Fd would make blocking.
func (s *stream) control(use func(fd int)) {
	if raw, err := s.from.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

func (r *relay) resize() {
	for i := 0; r != nil && i < len(r.streams); i++ {
		s := r.streams[i]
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
	if r == nil {
		return
	}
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

func (r *relay) write(s *stream, data []byte) bool {
	r.writing.Add(1)
	defer r.writing.Add(-1)
	_, err := s.to.Write(data)
	r.last.Store(int64(time.Since(r.start)))
	return err == nil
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
// still has the other end. If patience is not 0, it waits no longer than that
// for our reader.
func (r *relay) finish(patience time.Duration) {
	if r == nil {
		return
	}
	for _, s := range r.streams {
		_ = s.from.SetReadDeadline(time.Now())
	}
	within(patience, r.copying.Wait)
}
