package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"gostack/internal/profile/saved"
	"gostack/internal/sampler/playback"
	"gostack/internal/source/perfdata"
)

func inputName(argument string) string {
	if argument == "-" {
		return "standard input"
	}
	return argument
}

// readInput reads one argument of report: saved JSON, folded stacks, or a perf.data in any of its forms.
func (r *reporter) readInput(name string, handler saved.Handler) error {
	if name == "-" {
		return r.readFile(inputName(name), os.Stdin, handler)
	}
	file, err := os.Open(name)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", name, errors.Unwrap(err))
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.IsDir() {
		return r.readFile(name, file, handler)
	}
	if !perfdata.IsDirectory(name) {
		return fmt.Errorf("cannot read %s: it is a directory; name the files in it", name)
	}
	recording, err := perfdata.OpenDirectory(name)
	if err != nil {
		return err
	}
	return r.play(recording, handler)
}

func (r *reporter) readFile(name string, file *os.File, handler saved.Handler) error {
	in := bufio.NewReader(file)
	start, _ := in.Peek(perfdata.MagicSize) // The next read meets the same error.
	if !perfdata.Recognize(start) {
		return saved.Read(name, in, handler)
	}
	recording, err := perfdata.Open(name, file, in)
	if err != nil {
		return err
	}
	if recording.MayGrow() {
		defer outlastPerf()()
	}
	return r.play(recording, handler)
}

func (r *reporter) play(recording *perfdata.Recording, handler saved.Handler) error {
	defer recording.Close()
	r.recordings++
	// Its frames have been named from every place that the flags give.
	namer := r.namer
	r.namer = nil
	defer func() { r.namer = namer }()
	options := playback.Options{Event: r.event, NameDeadline: r.deadline}
	return playback.Play(r.opened, recording, options, handler.Record)
}

// outlastPerf lets the Ctrl-C that ends "perf record -o - | gostack report -"
// end only perf, whose last samples are still to come. A second one ends us.
func outlastPerf() (restore func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGINT)
	go func() {
		if _, interrupted := <-signals; interrupted {
			signal.Stop(signals)
			say("reading on until perf ends; interrupt again to give up")
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}
