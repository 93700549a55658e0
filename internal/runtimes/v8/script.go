package v8

import (
	"bytes"
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// A scriptKey tells scripts apart wherever they are in the heap. Each thread
// has an isolate of its own, which numbers its scripts.
type scriptKey struct{ tid, id, length int }

// A script is one text that was compiled.
type script struct {
	key  scriptKey
	file string
	// firstLine is 1, unless the script was compiled with an offset.
	firstLine int
	lines     lineIndex
	// functions has those that have been met, by their number in the script.
	functions map[uint64]*function
}

// script returns what is known of a Script of a thread.
func (e *engine) script(tid int, o object) *script {
	h := &e.heap
	key := scriptKey{tid: tid, id: h.integer(o, scriptID), length: h.length(h.follow(o, scriptSource))}
	if s := e.scripts[key]; s != nil {
		return s
	}
	name := cmp.Or(h.text(h.follow(o, scriptSourceURL), longestName), h.text(h.follow(o, scriptName), longestName), "<eval>")
	s := &script{key: key, file: pathOf(name), firstLine: 1 + h.integer(o, scriptLineOffset), functions: map[uint64]*function{}}
	e.scripts[key] = s
	e.learn(s, entrySize+len(name))
	return s
}

// entrySize is about what one more script, function or site costs to remember.
const entrySize = 256

// pathOf turns the URL by which an ES module is known into its path.
func pathOf(name string) string {
	if !strings.HasPrefix(name, "file:///") {
		return name
	}
	parsed, err := url.Parse(name)
	if err != nil {
		return name
	}
	return parsed.Path
}

// A lineIndex has where the lines of a text start, as far as that has been
// read. V8 makes its own only for a script that has been in a stack trace.
type lineIndex struct {
	// starts lacks the first line.
	starts  []int32
	scanned int
	// afterReturn is set if the last character so far was a carriage return.
	afterReturn bool
}

const (
	// scanStep is how many characters are read at once.
	scanStep = 64 << 10
	// maxScanned bounds the part of a script that has lines.
	maxScanned = 128 << 20
	// maxLines bounds the lines of one script.
	maxLines = 4 << 20
)

// line returns the line of a position in a Script, or 0 if its source cannot be read.
func (e *engine) line(s *script, o object, position int) int {
	h := &e.heap
	index := &s.lines
	for index.scanned < position {
		// Even a failure below stands only if the source has not moved.
		e.learn(s, 0)
		source := h.follow(o, scriptSource)
		runs := h.runs(source, index.scanned, min(index.scanned+scanStep, h.length(source)))
		if len(runs) == 0 || position > maxScanned || len(index.starts) > maxLines {
			return 0
		}
		for _, r := range runs {
			data := h.copyOf(r.addr, uint64(r.count*r.width))
			if data == nil {
				return 0
			}
			before := len(index.starts)
			index.scan(data, r.width)
			e.learn(s, 4*(len(index.starts)-before))
		}
	}
	passed, _ := slices.BinarySearch(index.starts, int32(position)+1)
	return s.firstLine + passed
}

// scan adds the next characters of the text.
func (x *lineIndex) scan(data []byte, width int) {
	if width == 1 && !x.afterReturn && bytes.IndexByte(data, '\r') < 0 {
		for line := range bytes.Lines(data) {
			x.scanned += len(line)
			if line[len(line)-1] == '\n' {
				x.starts = append(x.starts, int32(x.scanned))
			}
		}
		return
	}
	for at := 0; at < len(data); at += width {
		unit := rune(data[at])
		if width == 2 {
			unit |= rune(data[at+1]) << 8
		}
		x.scanned++
		switch {
		case unit == '\n' && x.afterReturn:
			x.starts[len(x.starts)-1]++
		case unit == '\n', unit == '\r', unit == '\u2028', unit == '\u2029':
			x.starts = append(x.starts, int32(x.scanned))
		}
		x.afterReturn = unit == '\r'
	}
}
