// Package saved reads the JSON of dumps and profiles, and folded stacks. What it
// hands on is well formed: every id refers to something, and every profile has
// an end. It opens no file.
package saved

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"gostack/stack"
)

// A Handler gets what a file holds, in order. It may keep and change it.
type Handler struct {
	Dump   func(*stack.Snapshot)
	Record func(*stack.Record)
	Warn   func(message string)
}

type reader struct {
	Handler
	name   string
	values values
	// profile is the one that is being read, or nil.
	profile *checker
	marker  *marker
	found   bool
}

// Read reads any number of dumps and profiles, or folded stacks, which it hands
// on as a profile. Its errors start with name and a line.
func Read(name string, r io.Reader, h Handler) error {
	in, err := plain(r)
	if err != nil {
		return fmt.Errorf("%s:1: %w", name, err)
	}
	if !startsAsJSON(in) {
		return readFolded(name, in, h.Record)
	}
	rd := &reader{Handler: h, name: name, values: values{in: in, line: 1}}
	for err == nil {
		var data []byte
		if data, err = rd.values.next(); err == nil {
			err = rd.take(data)
		} else if syntax := firstMistake(data); syntax != nil {
			err = rd.explain(data, syntax)
		}
	}
	switch cut := errors.Is(err, io.ErrUnexpectedEOF); {
	case errors.Is(err, io.EOF) && rd.found, cut && rd.profile != nil:
		rd.cutOff()
		return nil
	case errors.Is(err, io.EOF):
		err = errors.New("it is empty")
	case cut:
		err = errors.New("it ends in the middle of a dump, or of a profile's first line")
	}
	return fmt.Errorf("%s:%d: %w", name, rd.values.first, err)
}

// firstMistake returns nil if data is the start of some JSON.
func firstMistake(data []byte) error {
	var syntax *json.SyntaxError
	if err := json.NewDecoder(bytes.NewReader(data)).Decode(&struct{}{}); errors.As(err, &syntax) {
		return err
	}
	return nil
}

// explain words a decoder's error, and moves the line to it.
func (r *reader) explain(data []byte, err error) error {
	var syntax *json.SyntaxError
	var mismatch *json.UnmarshalTypeError
	var offset int64
	switch {
	case errors.As(err, &syntax):
		offset = syntax.Offset
		err = fmt.Errorf("not JSON: %w", err)
	case errors.As(err, &mismatch):
		offset = mismatch.Offset
		err = fmt.Errorf("%q cannot be a JSON %.40s", mismatch.Field, mismatch.Value)
	}
	r.values.first += bytes.Count(data[:min(max(offset-1, 0), int64(len(data)))], []byte("\n"))
	return err
}

func (r *reader) take(data []byte) error {
	var record stack.Record
	err := json.Unmarshal(data, &record)
	// A newer version may have changed any type, so its number comes first.
	if record.Version > stack.Version {
		return fmt.Errorf("it is of format version %d, and this gostack reads up to %d; use a newer one", record.Version, stack.Version)
	}
	switch {
	case err != nil:
		return r.explain(data, err)
	case record.Version == stack.Version && record.Profile == nil:
		return r.takeDump(data)
	case record.Version == stack.Version:
		r.cutOff()
		r.profile = &checker{}
		r.found = true
		r.marker = &marker{emit: r.Record}
	case r.profile == nil || record.Version != 0 || record.Profile != nil:
		return errNotOurs
	}
	if err := r.profile.check(&record); err != nil {
		return err
	}
	if record.End != nil {
		r.profile = nil
		if record.End.CutOff {
			r.warnCutOff(record.End)
		}
	}
	r.marker.add(&record)
	return nil
}

func (r *reader) takeDump(data []byte) error {
	var dump stack.Snapshot
	if err := json.Unmarshal(data, &dump); err != nil {
		return r.explain(data, err)
	}
	if err := checkDump(&dump); err != nil {
		return err
	}
	r.cutOff()
	r.found = true
	markDump(&dump)
	r.Dump(&dump)
	return nil
}

// cutOff ends a profile that has no end of its own.
func (r *reader) cutOff() {
	if r.profile != nil {
		end := r.profile.summary
		r.profile = nil
		end.CutOff = true
		r.warnCutOff(&end)
		r.Record(&stack.Record{End: &end})
	}
}

func (r *reader) warnCutOff(end *stack.Summary) {
	r.Warn(fmt.Sprintf("%s:%d: the profile was cut off after %.1fs; using the %d ticks before that",
		r.name, r.values.first, float64(end.DurationUS)/1e6, end.Taken))
}
