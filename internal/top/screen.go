package top

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// The screen is the terminal's alternate one, with no cursor and no wrapping.
const (
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l"
)

// A Screen shows pictures on a terminal, and acts on its keys.
type Screen struct {
	Keys, Out *os.File
	Color     bool
	// InBackground reports whether another job has the terminal now.
	InBackground func() bool
	// Log has the messages to show.
	Log *Log
	// Save is called at the key that saves.
	Save func()

	view view
	// modes are those to restore, and nil while the terminal is not ours.
	modes *term.State
}

// Run shows pictures until they or ctx end, or the user quits. It leaves the terminal as it found it.
func (s *Screen) Run(ctx context.Context, pictures <-chan *Picture) error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGWINCH, unix.SIGCONT, unix.SIGQUIT)
	defer signal.Stop(signals)
	defer s.leave()
	if err := s.enter(); err != nil {
		return err
	}
	keys := make(chan key)
	go readKeys(s.Keys, keys)
	// resume is for a stop that never comes, as when no shell has job control.
	var resume <-chan time.Time
	for {
		s.draw()
		select {
		case <-ctx.Done():
			return nil
		case p, open := <-pictures:
			if !open {
				return nil
			}
			s.view.show(p)
		case <-s.Log.changed:
		case <-resume:
			s.reenter()
		case got := <-signals:
			if got == unix.SIGQUIT {
				return nil
			}
			if got == unix.SIGCONT {
				s.reenter()
			}
		case k, open := <-keys:
			switch act := s.view.press(k); {
			case !open, act == quit:
				return nil
			case act == save:
				s.Save()
			case act == suspend:
				s.leave()
				_ = unix.Kill(0, unix.SIGTSTP) // This is what the terminal would have done.
				resume = time.After(time.Second)
			}
		}
	}
}

func (s *Screen) enter() error {
	modes, err := term.MakeRaw(int(s.Keys.Fd()))
	if err != nil {
		return err
	}
	if s.modes == nil {
		s.modes = modes
	}
	_, err = s.Out.WriteString(enterScreen)
	return err
}

// reenter follows a stop, during which a shell may have changed the terminal.
func (s *Screen) reenter() {
	if !s.InBackground() {
		_ = s.enter() // A terminal that has gone ends the keys too.
	}
}

func (s *Screen) leave() {
	if s.modes == nil {
		return
	}
	// Either fails only if the terminal has gone.
	_, _ = s.Out.WriteString(leaveScreen)
	_ = term.Restore(int(s.Keys.Fd()), s.modes)
	s.modes = nil
}

func (s *Screen) draw() {
	if s.modes == nil {
		return
	}
	columns, height, err := term.GetSize(int(s.Out.Fd()))
	// A serial line has no size.
	if err != nil || columns == 0 || height == 0 {
		columns = 80
		height = 24
	}
	var text strings.Builder
	text.WriteString("\x1b[H")
	for i, l := range s.view.draw(columns, height, s.Log.latest()) {
		if i > 0 {
			text.WriteString("\r\n")
		}
		if l.style == alarm && !s.Color {
			l.style = strong
		}
		text.WriteString("\x1b[" + string(l.style) + "m" + pad(clip(l.text, columns), columns) + "\x1b[m")
	}
	_, _ = s.Out.WriteString(text.String()) // A terminal that has gone ends the keys too.
}
