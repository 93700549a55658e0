package saved

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gostack/internal/profile"
	"gostack/stack"
)

const (
	maxFoldedLine = 16 << 20
	// maxFoldedSum leaves room to add up many files. perf's counts are of cycles, and so are large.
	maxFoldedSum = 1 << 53
)

// startsAsJSON tells JSON from folded stacks, which may start with a brace too,
// as PHP's "{main}" does. What is blank counts as JSON.
func startsAsJSON(in *bufio.Reader) bool {
	const blank = " \t\r\n\ufeff"
	start, _ := in.Peek(in.Size()) // A later read meets the same error.
	start = bytes.TrimLeft(start, blank)
	inside, braced := bytes.CutPrefix(start, []byte("{"))
	if len(start) == 0 || !braced {
		return len(start) == 0
	}
	line, _, _ := bytes.Cut(inside, []byte("\n"))
	_, _, err := splitFolded(string(line))
	return err != nil || bytes.HasPrefix(bytes.TrimLeft(inside, blank), []byte(`"`))
}

// A foldedReader turns folded stacks into the records of a profile, with a tick for each line.
type foldedReader struct {
	name string
	emit func(*stack.Record)
	// catalog is nil until the first stack.
	catalog *profile.Catalog
	event   string
	sum     int64
	// oneCount is set once a line is seen that cannot be read as having two counts.
	oneCount bool
}

func readFolded(name string, in *bufio.Reader, emit func(*stack.Record)) error {
	r := &foldedReader{name: name, emit: emit}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxFoldedLine)
	number := 1
	for ; lines.Scan(); number++ {
		if err := r.take(lines.Text()); err != nil {
			// The scanner hands on the broken line that precedes a failed read.
			if lines.Err() != nil {
				break
			}
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong) && r.catalog == nil, err == nil && r.catalog == nil:
		return fmt.Errorf("%s:1: %w", name, errNotOurs)
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("%s:%d: the line is longer than %d MiB", name, number, maxFoldedLine>>20)
	case err != nil:
		return fmt.Errorf("%s:%d: %w", name, number, err)
	case !r.oneCount:
		return fmt.Errorf("%s:1: each line ends with two counts, as in a comparison; give the two profiles with --base", name)
	}
	emit(&stack.Record{End: &stack.Summary{}})
	return nil
}

func (r *foldedReader) take(line string) error {
	line = strings.TrimPrefix(line, "\ufeff") // Files may have been concatenated.
	if text := strings.TrimSpace(line); text == "" || text == "#" || strings.HasPrefix(text, "# ") {
		return nil
	}
	path, count, err := splitFolded(line)
	if errors.Is(err, errNoCount) && r.catalog == nil {
		return errNotOurs
	}
	if err != nil {
		return err
	}
	if strings.Contains(path, "\r") {
		return errors.New("it has a carriage return within a line; lines end with LF or CRLF")
	}
	r.sum += count
	if r.sum > maxFoldedSum {
		return errTooMany
	}
	if _, _, err := splitFolded(path); errors.Is(err, errNoCount) {
		r.oneCount = true
	}
	event, frames := foldedFrames(path)
	if r.catalog == nil {
		r.begin(event)
	}
	if event != r.event {
		return fmt.Errorf("it counts %s, and the lines before it count %s", foldedUnit(event), foldedUnit(r.event))
	}
	end := stack.Complete
	if len(frames) == 0 {
		end = stack.NotCaptured
	}
	if count > 0 {
		sample := stack.Sample{Thread: 1, Stack: r.catalog.Stack(frames, nil, end), Weight: count}
		r.emit(&stack.Record{Tick: &stack.Tick{Weight: 1, Samples: []stack.Sample{sample}}})
	}
	return nil
}

func foldedUnit(event string) string {
	if event == "" {
		return "samples"
	}
	return event + " events"
}

func (r *foldedReader) begin(event string) {
	r.event = event
	r.catalog = profile.NewCatalog(r.emit)
	r.emit(&stack.Record{Version: stack.Version, Profile: &stack.Header{Mode: stack.Folded, Event: event}})
	r.emit(&stack.Record{Process: &stack.Program{ID: 1, Name: r.name}})
	r.emit(&stack.Record{Thread: &stack.Track{ID: 1, Process: 1}})
}

var (
	errNoCount = errors.New(`a line of folded stacks ends with a space and a count, as in "main;parse 12"`)
	errTooMany = errors.New("the counts add up to more than 2^53")
)

// splitFolded divides a line into its stack and its count.
func splitFolded(line string) (path string, count int64, err error) {
	line = strings.TrimRightFunc(line, unicode.IsSpace)
	at := strings.LastIndexAny(line, " \t")
	last := line[at+1:]
	if _, err := strconv.ParseFloat(strings.ReplaceAll(last, ",", ""), 64); at < 0 || errors.Is(err, strconv.ErrSyntax) {
		return "", 0, errNoCount
	}
	// Three zeros may as well be thousands.
	whole, fraction, _ := strings.Cut(last, ".")
	n, err := strconv.ParseUint(whole, 10, 53)
	if errors.Is(err, strconv.ErrRange) {
		return "", 0, errTooMany
	}
	if err != nil || strings.Trim(fraction, "0") != "" || fraction == "000" {
		return "", 0, fmt.Errorf("the count is %.40q, and must be a whole number, in digits alone", last)
	}
	return strings.TrimSpace(line[:at]), int64(n), nil
}

// foldedFrames returns the frames of a stack, innermost first, and the event
// that it counts. It undoes the marks that our own folded stacks have.
func foldedFrames(path string) (event string, frames []stack.Frame) {
	for name := range strings.SplitSeq(path, ";") {
		name = strings.ReplaceAll(strings.TrimSpace(name), `\x3b`, ";")
		if unit, isUnit := strings.CutSuffix(name, " events]"); isUnit && frames == nil && strings.HasPrefix(unit, "[") {
			event = unit[1:]
			continue
		}
		var f stack.Frame
		name, f.Guessed = strings.CutSuffix(name, " [guessed]")
		name, inKernel := strings.CutSuffix(name, "_[k]")
		if inKernel {
			f.FoundBy = stack.ByKernel
		}
		f.Function = name
		if name != "" {
			frames = append(frames, f)
		}
	}
	slices.Reverse(frames)
	return event, frames
}
