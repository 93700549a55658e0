package output

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"gostack/stack"
)

// The fields of Profile in pprof's profile.proto. Those of its parts are named where they are written.
const (
	pprofSampleType = 1
	pprofSample     = 2
	pprofMapping    = 3
	pprofLocation   = 4
	pprofFunction   = 5
	pprofString     = 6
	pprofTime       = 9
	pprofDuration   = 10
	pprofPeriodType = 11
	pprofPeriod     = 12
	pprofComment    = 13
)

type pprofWriter struct {
	*stack.Profile
	out       *bufio.Writer
	strings   map[string]uint64
	functions map[pprofFunctionKey]uint64
	// ends has the location that marks each way for a stack to end early.
	ends map[stack.End]uint64
}

// A pprofFunctionKey includes the start line, since C++ overloads share a name and a file.
type pprofFunctionKey struct {
	name, file string
	startLine  int
}

// Pprof writes a profile in the format of pprof.
func Pprof(w io.Writer, p *stack.Profile) error {
	zipped := gzip.NewWriter(w)
	pw := &pprofWriter{
		Profile: p, out: bufio.NewWriterSize(zipped, 64<<10),
		strings: map[string]uint64{}, functions: map[pprofFunctionKey]uint64{}, ends: map[stack.End]uint64{},
	}
	pw.text("")
	pw.header()
	pw.mappings()
	for _, location := range p.Locations {
		pw.location(&location)
	}
	for i := range p.Totals {
		pw.sample(&p.Totals[i])
	}
	if err := pw.out.Flush(); err != nil {
		return err
	}
	return zipped.Close()
}

// put writes fields of the Profile. The writer keeps any error for Flush.
func (w *pprofWriter) put(fields message) { _, _ = w.out.Write(fields) }

func (w *pprofWriter) part(field int, m message) { w.put(message{}.bytes(field, m)) }

// text returns the index of a string, which pprof may print on a terminal.
func (w *pprofWriter) text(s string) uint64 {
	index, known := w.strings[s]
	if !known {
		index = uint64(len(w.strings))
		w.strings[s] = index
		w.part(pprofString, message(Escape(s)))
	}
	return index
}

func (w *pprofWriter) header() {
	valueType := func(kind, unit string) message { return message{}.number(1, w.text(kind)).number(2, w.text(unit)) }
	counted := valueType(cmp.Or(w.Event, "samples"), "count")
	w.part(pprofSampleType, counted)
	kind := stack.CPU
	var durationUS int64
	for i, source := range w.Sources {
		if source.Mode != stack.CPU {
			kind = stack.Wall
		}
		durationUS = max(durationUS, source.DurationUS)
		if i == 0 && !source.Time.IsZero() {
			w.put(message{}.number(pprofTime, uint64(source.Time.UnixNano()+1000*source.FromUS)))
		}
		for _, line := range slices.Concat([]string{sourceTitle(source)}, sourceFacts(source), source.Notes) {
			w.put(message{}.number(pprofComment, w.text(line)))
		}
		for line := range strings.Lines(incidentDump(&source.Header, TextOptions{Group: true})) {
			w.put(message{}.number(pprofComment, w.text(strings.TrimSuffix(line, "\n"))))
		}
	}
	if !w.ofTime() {
		w.part(pprofPeriodType, counted)
		w.put(message{}.number(pprofPeriod, 1).number(pprofDuration, uint64(1000*durationUS)))
		return
	}
	w.part(pprofSampleType, valueType(string(kind), "nanoseconds"))
	w.part(pprofPeriodType, valueType(string(kind), "nanoseconds"))
	w.put(message{}.number(pprofPeriod, uint64(w.Period)).number(pprofDuration, uint64(1000*durationUS)))
}

// ofTime reports whether each count stands for a length of time.
func (w *pprofWriter) ofTime() bool { return w.Period > 0 && w.Event == "" }

// mappings puts executables first, since pprof takes the first for the program.
func (w *pprofWriter) mappings() {
	const id, start, limit, file, buildID, hasFunctions, hasFiles, hasLines, hasInlines = 1, 2, 3, 5, 6, 7, 8, 9, 10
	for _, libraries := range []bool{false, true} {
		for _, m := range w.Modules {
			name := path.Base(m.Path)
			isLibrary := strings.Contains(name, ".so") || strings.HasPrefix(name, "[")
			if isLibrary == libraries {
				w.part(pprofMapping, message{}.number(id, uint64(m.ID)).number(start, uint64(m.Start)).number(limit, uint64(m.End)).
					number(file, w.text(m.Path)).number(buildID, w.text(m.BuildID)).
					number(hasFunctions, 1).number(hasFiles, 1).number(hasLines, 1).number(hasInlines, 1))
			}
		}
	}
}

func (w *pprofWriter) location(l *stack.Location) {
	const id, mapping, address, line = 1, 2, 3, 4
	pc := uint64(l.Frames[0].PC)
	if !l.Frames[0].Exact && pc != 0 {
		pc-- // pprof wants an address within the call
	}
	m := message{}.number(id, uint64(l.ID)).number(mapping, uint64(l.Module)).number(address, pc)
	for i := range l.Frames {
		const function, number = 1, 2
		f := &l.Frames[i]
		m = m.bytes(line, message{}.number(function, w.function(f)).number(number, uint64(f.Line)))
	}
	w.part(pprofLocation, m)
}

// function returns the id of a frame's function. The Go compiler finds a hot
// call by its distance from the start line, and refuses a profile without one.
func (w *pprofWriter) function(f *stack.Frame) uint64 {
	const id, name, file, startLine = 1, 2, 4, 5
	key := pprofFunctionKey{frameName(f), f.File, f.StartLine}
	if w.functions[key] == 0 {
		w.functions[key] = uint64(len(w.functions) + 1)
		w.part(pprofFunction, message{}.number(id, w.functions[key]).number(name, w.text(key.name)).
			number(file, w.text(key.file)).number(startLine, uint64(key.startLine)))
	}
	return w.functions[key]
}

func (w *pprofWriter) end(end stack.End) uint64 {
	if w.ends[end] == 0 {
		id := len(w.Locations) + len(w.ends) + 1
		w.ends[end] = uint64(id)
		w.location(&stack.Location{ID: id, Frames: []stack.Frame{{Function: endName(end)}}})
	}
	return w.ends[end]
}

func (w *pprofWriter) sample(total *stack.Total) {
	const locationIDs, values, label, key, text = 1, 2, 3, 1, 2
	s := &w.Stacks[total.Stack-1]
	var locations []byte
	for _, id := range s.Locations {
		locations = binary.AppendUvarint(locations, uint64(id))
	}
	if s.End != stack.Complete {
		locations = binary.AppendUvarint(locations, w.end(s.End))
	}
	counts := binary.AppendUvarint(nil, uint64(total.Count))
	if w.ofTime() {
		counts = binary.AppendUvarint(counts, uint64(total.Count)*uint64(w.Period))
	}
	m := message{}.bytes(locationIDs, locations).bytes(values, counts)
	labels := w.labels(total)
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if labels[name] != "" {
			m = m.bytes(label, message{}.number(key, w.text(name)).number(text, w.text(labels[name])))
		}
	}
	w.part(pprofSample, m)
}

// labels lets the program's labels override ours, and the user's tags both.
func (w *pprofWriter) labels(total *stack.Total) map[string]string {
	thread := w.Threads[total.Thread-1]
	labels := map[string]string{
		"host": thread.Of.Source.Host, "process": thread.Of.Name, "thread": thread.Name,
		"state": total.State, "syscall": total.Syscall, "wait": total.Wait,
	}
	if thread.Of.PID != 0 {
		labels["pid"] = strconv.Itoa(thread.Of.PID)
	}
	if thread.TID != 0 {
		labels["tid"] = strconv.Itoa(thread.TID)
	}
	maps.Copy(labels, total.Labels)
	maps.Copy(labels, thread.Of.Source.Tags)
	return labels
}
