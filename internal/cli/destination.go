package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/profile"
	"gostack/output"
	"gostack/stack"
)

var formatNames = []string{"text", "json", "folded", "pprof", "html"}

var formatsByExtension = map[string]string{
	".json": "json", ".jsonl": "json", ".ndjson": "json", ".folded": "folded", ".collapsed": "folded",
	".pprof": "pprof", ".prof": "pprof", ".pb.gz": "pprof", ".pprof.gz": "pprof", ".html": "html", ".htm": "html",
}

// Extensions that promise something that we do not write.
var foreignExtensions = []string{".svg", ".png", ".jpg", ".jpeg", ".gif", ".pdf", ".csv", ".tsv", ".xml", ".yaml", ".yml", ".dot", ".gz", ".zst", ".xz", ".bz2", ".zip", ".pb"}

// A destination is where a result goes, and in which format.
type destination struct {
	format string
	text   output.TextOptions
	// Either stream is set, or path names a file to be replaced.
	stream *os.File
	path   string
	// hurry, once closed, ends the wait for a stream's stalled reader.
	hurry <-chan struct{}
}

// destination checks that the result can be written, before any is made.
func (s *settings) destination(standard *os.File) (*destination, error) {
	d := &destination{format: s.format, stream: standard, text: output.TextOptions{Group: s.group, Brief: s.view.brief}}
	if s.output != "" && s.output != "-" {
		path := strings.NewReplacer("%%", "%", "%p", strconv.Itoa(os.Getpid())).Replace(s.output)
		if err := d.chooseFormat(strings.ToLower(path)); err != nil {
			return nil, err
		}
		if err := s.protectInputs(path); err != nil {
			return nil, err
		}
		if err := d.open(path); err != nil {
			return nil, cannotWrite(path, err)
		}
	} else if info, err := standard.Stat(); err == nil {
		if err := refuseInput(standard.Name(), info, s.inputs); err != nil {
			return nil, err
		}
	}
	if d.format == "" {
		d.format = "text"
	}
	if isTerminal(d.stream) {
		if d.format == "pprof" {
			return nil, misuse("pprof is a binary format; use --output FILE, or a pipe")
		}
		d.text.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return d, nil
}

// protectInputs returns an error if writing to a path would destroy an input.
func (s *settings) protectInputs(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return cmp.Or(refuseInput(path, info, s.inputs), refuseELF(path))
	}
	return nil
}

func (d *destination) chooseFormat(path string) error {
	for extension, format := range formatsByExtension {
		if strings.HasSuffix(path, extension) {
			if d.format == "" {
				d.format = format
			}
			return nil
		}
	}
	extension := filepath.Ext(path)
	gzippedPprof := extension == ".gz" && d.format == "pprof"
	if slices.Contains(foreignExtensions, extension) && !gzippedPprof {
		return misuse("gostack writes no " + extension + " files; use .txt, .json, .folded, .pprof, or .html for a flame graph")
	}
	return nil
}

func isTerminal(f *os.File) bool {
	if f == nil {
		return false
	}
	_, err := unix.IoctlGetTermios(int(f.Fd()), unix.TCGETS)
	return err == nil
}

func cannotWrite(path string, err error) error {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w; choose another --output", path, err)
}

// namesDescriptor reports whether a path stands for a file that is already open.
func namesDescriptor(path string) bool {
	return strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/")
}

func (d *destination) open(path string) error {
	d.stream = nil
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !info.Mode().IsRegular() || namesDescriptor(path):
		// Renaming over /dev/null or /dev/stdout would replace it.
		d.stream, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		return err
	default:
		path, err = filepath.EvalSymlinks(path)
		if err != nil {
			return err
		}
		if err := unix.Faccessat(unix.AT_FDCWD, path, unix.W_OK, unix.AT_EACCESS); err != nil {
			return err
		}
	}
	d.path = path
	probe, err := d.temporary()
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func (d *destination) temporary() (*os.File, error) {
	name := filepath.Join(filepath.Dir(d.path), fmt.Sprintf(".gostack-%x", rand.Uint64()))
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// write writes a result whole, or leaves the file as it was.
func (d *destination) write(render func(io.Writer) error) error {
	if d.stream != nil {
		return streamError(d.stream, render(&outlet{file: d.stream, hurry: d.hurry}))
	}
	part, err := d.temporary()
	if err != nil {
		return cannotWrite(d.path, err)
	}
	if old, err := os.Stat(d.path); err == nil {
		_ = part.Chmod(old.Mode().Perm())
	}
	err = cmp.Or(render(part), part.Close())
	if err == nil {
		err = os.Rename(part.Name(), d.path)
	}
	if err != nil {
		_ = os.Remove(part.Name())
		return cannotWrite(d.path, err)
	}
	return nil
}

// streamError lets a reader such as head leave early.
func streamError(f *os.File, err error) error {
	if err == nil || errors.Is(err, unix.EPIPE) {
		return nil
	}
	return cannotWrite(f.Name(), err)
}

// openStream opens the destination for a result that is written as it comes.
func (d *destination) openStream() (*os.File, error) {
	if d.stream != nil {
		return d.stream, nil
	}
	file, err := os.OpenFile(d.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return nil, cannotWrite(d.path, err)
	}
	return file, nil
}

// newSum returns a sum that keeps what the format needs.
func (d *destination) newSum() *profile.Sum { return profile.NewSum(d.format == "html") }

// writeProfile writes in any format but JSON, which is never added up.
func (d *destination) writeProfile(p *stack.Profile) error {
	return d.write(func(w io.Writer) error {
		switch d.format {
		case "folded":
			return output.Folded(w, p)
		case "pprof":
			return output.Pprof(w, p)
		case "html":
			return output.HTML(w, p)
		}
		return output.ProfileText(w, p, d.text)
	})
}

func (d *destination) writeSnapshots(snapshots ...*stack.Snapshot) error {
	if d.format != "text" && d.format != "json" {
		sum := d.newSum()
		for _, snapshot := range snapshots {
			sum.AddDump(snapshot)
		}
		return d.writeProfile(sum.Profile())
	}
	return d.write(func(w io.Writer) error {
		for i, snapshot := range snapshots {
			if err := d.renderSnapshot(w, snapshot, i == 0); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *destination) renderSnapshot(w io.Writer, snapshot *stack.Snapshot, first bool) error {
	if d.format == "json" {
		return output.JSON(w, snapshot)
	}
	if !first {
		if _, err := io.WriteString(w, "\n"); err != nil {
			return err
		}
	}
	return output.Text(w, snapshot, d.text)
}
