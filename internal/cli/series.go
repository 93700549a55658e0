package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// A series is the files of one flight recorder. It removes only those that it wrote.
type series struct {
	*settings
	// pattern is --output, or "" for standard output.
	pattern string
	hurry   <-chan struct{}
	// first is the destination of them all, if it is a stream.
	first *destination
	// number is the last that %n has stood for.
	number  int
	written []string
}

// fileTime has no colon, which scp and some file systems would not take.
const fileTime = "20060102T150405Z"

// newSeries checks that the first file can be written.
func (s *settings) newSeries() (*series, error) {
	files := &series{settings: s, pattern: s.output}
	first, err := files.destinationAt(files.expand(1, time.Now()))
	if err != nil {
		return nil, err
	}
	if first.stream != nil && (first.format == "html" || first.format == "pprof") {
		return nil, misuse("each " + first.format + " result needs a file of its own; use --output, as in -o 'stall-%n." + first.format + "'")
	}
	files.first = first
	return files, nil
}

func (s *series) expand(number int, at time.Time) string {
	return strings.NewReplacer("%%", "%", "%p", strconv.Itoa(os.Getpid()),
		"%n", strconv.Itoa(number), "%t", at.UTC().Format(fileTime)).Replace(s.pattern)
}

func (s *series) has(mark string) bool {
	return strings.Contains(strings.ReplaceAll(s.pattern, "%%", ""), mark)
}

func (s *series) destinationAt(path string) (*destination, error) {
	one := *s.settings
	one.output = strings.ReplaceAll(path, "%", "%%")
	return one.destination(os.Stdout)
}

// nextPath skips the names that are taken, as by an earlier run. Only the first
// file of a plain name replaces what is there, as any --output does.
func (s *series) nextPath(at time.Time) string {
	plain := !s.has("%n") && !s.has("%t")
	for {
		s.number++
		path := s.expand(s.number, at)
		if plain && s.number == 1 {
			return path
		}
		if plain || !s.has("%n") && exists(path) {
			stem, extension := splitExtension(path)
			path = stem + "-" + strconv.Itoa(s.number) + extension
		}
		if !exists(path) {
			return path
		}
	}
}

func splitExtension(name string) (stem, extension string) {
	extension = filepath.Ext(name)
	if extension == ".gz" {
		extension = filepath.Ext(strings.TrimSuffix(name, extension)) + extension
	}
	return strings.TrimSuffix(name, extension), extension
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// add writes one more file, and returns its path, or "" for a stream.
func (s *series) add(at time.Time, write func(*destination) error) (string, error) {
	if s.first.stream != nil {
		s.first.hurry = s.hurry
		return "", write(s.first)
	}
	to, err := s.destinationAt(s.nextPath(at))
	if err != nil {
		return "", err
	}
	if err := write(to); err != nil {
		return "", err
	}
	s.written = append(s.written, to.path)
	if len(s.written) > cmp.Or(s.maxFiles, defaultMaxFiles) {
		if err := os.Remove(s.written[0]); err != nil && !errors.Is(err, fs.ErrNotExist) {
			say(fmt.Sprintf("cannot keep to --max-files: %v", err))
		}
		s.written = s.written[1:]
	}
	return to.path, nil
}
