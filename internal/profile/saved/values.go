package saved

import (
	"bufio"
	"errors"
	"fmt"
	"io"
)

// Limits on one JSON object: a dump, or a line of a profile. Decoded, "{}"
// takes a hundred times its size, so the parts are counted too.
const (
	maxValueBytes = 512 << 20
	maxObjects    = 4 << 20
	maxElements   = 48 << 20
	maxNesting    = 32
)

var errNotOurs = errors.New("not a dump or a profile, nor folded stacks; save one with --format json")

// values splits its input into JSON objects, however they are laid out.
type values struct {
	in *bufio.Reader
	// line is where reading has got to, and first where the latest object began.
	line, first int
	data        []byte
}

// next returns an object, which is valid until the next call. At the end it
// returns io.EOF, or io.ErrUnexpectedEOF with the part that there is.
func (v *values) next() ([]byte, error) {
	v.data = v.data[:0]
	if err := v.skipSpace(); err != nil {
		return nil, err
	}
	var depth, objects, elements int
	var quoted, escaped bool
	for {
		c, err := v.in.ReadByte()
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return v.data, err
		}
		if c == '\n' {
			v.line++
		}
		v.data = append(v.data, c)
		switch {
		case escaped:
			escaped = false
		case quoted:
			// A line break in a string is an error, for the decoder to report.
			escaped = c == '\\'
			quoted = c != '"'
			if c == '\n' {
				return v.data, nil
			}
		case c == '"':
			quoted = true
		case c == ',':
			elements++
		case c == '{':
			objects++
			fallthrough
		case c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
			if depth == 0 {
				return v.data, nil
			}
		}
		switch {
		case len(v.data) > maxValueBytes:
			return nil, fmt.Errorf("an object is larger than %d MiB", maxValueBytes>>20)
		case objects > maxObjects || elements > maxElements:
			return nil, fmt.Errorf("an object holds more than %d objects or %d values", maxObjects, maxElements)
		case depth > maxNesting:
			return v.data, errTooDeep
		}
	}
}

var errTooDeep = errors.New("an object is nested too deeply")

func (v *values) skipSpace() error {
	for {
		r, _, err := v.in.ReadRune()
		v.first = v.line
		switch {
		case err != nil:
			return err
		case r == '{':
			return v.in.UnreadRune()
		case r == '\n':
			v.line++
		case r != ' ' && r != '\t' && r != '\r' && r != '\ufeff':
			return errNotOurs
		}
	}
}
