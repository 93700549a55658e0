package perfdata

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/format/perfevent"
)

const (
	// maxSpan bounds the time between any record and the first one that has a time.
	maxSpan = 366 * 24 * time.Hour
	// maxPeriod bounds the events that one sample stands for: over a minute of cycles.
	maxPeriod = 1 << 38
)

// A reader is the state of one call of Read.
type reader struct {
	*Recording
	wanted string
	visit  func(*perfevent.Record)
	queue  queue
	// first is the first time in the file, and start the first in order of time. Both begin as 0.
	first, start uint64
	samples      int64
}

// Read gives visit the samples of one event, and all other records of the
// kernel's, in order of time. The event is the first one unless it is named.
// Times count from the first record that has one. A record is valid only during
// the call. cut reports that the recording lacks its end.
func (r *Recording) Read(event string, visit func(*perfevent.Record)) (cut bool, err error) {
	rd := &reader{Recording: r, wanted: event, visit: visit}
	rd.queue = queue{deliver: rd.deliver, limit: maxQueued}
	if r.dir != "" && r.file != nil {
		if err := r.openRings(); err != nil {
			return false, err
		}
	}
	if r.needsRings && len(r.rings) == 0 {
		return false, fmt.Errorf("%s: it is only a header; name the directory that also has data.0 and the other files of samples", r.Name)
	}
	streams := r.streams()
	if err := rd.readAll(streams); err != nil {
		return false, err
	}
	return rd.finish(streams), nil
}

func (rd *reader) readAll(streams []*stream) error {
	var err error
	if len(rd.rings) > 0 {
		err = rd.queue.merge(streams, rd.take)
	} else {
		err = streams[0].each(func(record []byte) error {
			_, err := rd.take(streams[0], record)
			return err
		})
	}
	if err != nil {
		return err
	}
	if len(rd.events.all) == 0 {
		return cutInHeader(rd.Name)
	}
	if err := rd.begin(); err != nil {
		return err
	}
	rd.queue.flush()
	return nil
}

// finish notes what the profile lacks, and reports whether the recording was cut off.
func (rd *reader) finish(streams []*stream) (cut bool) {
	i := slices.IndexFunc(streams, func(s *stream) bool { return s.cut })
	switch {
	case i >= 0:
		rd.note("%s was cut off at offset %d; using the %d samples that are whole", streams[i].name, streams[i].offset, rd.samples)
	case rd.unfinished:
		rd.note("%s was cut off before perf had finished it; using the %d samples that it has", rd.Name, rd.samples)
	}
	if rd.queue.overflowed {
		rd.note("its records are over %d MiB out of order, so some samples may have the wrong thread names or files", maxQueued>>20)
	}
	if others := rd.events.leftOut(); others != "" {
		rd.note("this profile is of %s, and %s", rd.Chosen.Name, others)
	}
	return i >= 0 || rd.unfinished
}

// begin chooses the event. A pipe has described itself by its first record that has a time.
func (rd *reader) begin() error {
	if rd.Chosen != nil {
		return nil
	}
	if rd.Machine() == nil {
		return fmt.Errorf("%s: it was recorded on %.40s, and gostack reads x86 and ARM", rd.Name, rd.machine)
	}
	chosen, err := rd.events.choose(rd.wanted)
	if err != nil {
		return fmt.Errorf("%s: %w", rd.Name, err)
	}
	rd.Chosen = chosen
	return nil
}

// take handles a record as it comes, and returns its time, or 0.
func (rd *reader) take(from *stream, record []byte) (at uint64, err error) {
	switch kind := perfevent.KindOf(record); {
	case kind == roundRecord:
		if rd.Chosen != nil && len(rd.rings) == 0 {
			rd.queue.endRound()
		}
		return 0, nil
	case kind >= attrRecord:
		if err := rd.describe(record); err != nil {
			return 0, from.damaged(err)
		}
		return 0, nil
	}
	event, err := rd.events.of(record)
	if err != nil {
		return 0, from.damaged(err)
	}
	e := rd.queue.entry(record)
	if err := rd.decode(event, e); err != nil {
		return 0, from.damaged(err)
	}
	at = e.Time
	// The queue must deliver nothing before the choice.
	if at != 0 || e.Kind == perfevent.Sample || !rd.queue.hasRoom(e) {
		if err := rd.begin(); err != nil {
			return 0, err
		}
	}
	if rd.keeps(event, &e.Record) {
		rd.queue.add(e)
	} else {
		rd.queue.drop(e)
	}
	return at, nil
}

func (rd *reader) decode(event *Event, e *queued) error {
	if err := event.Attr.Decode(e.data, &e.Record); err != nil {
		return fmt.Errorf("%d bytes are too few for what a record of type %d holds", len(e.data), e.Kind)
	}
	// perf gives the records that it makes up either of two times that are none.
	if e.Time == math.MaxUint64 {
		e.Time = 0
	}
	if rd.first == 0 {
		rd.first = e.Time
	}
	if e.Time != 0 && max(e.Time, rd.first)-min(e.Time, rd.first) > uint64(maxSpan) {
		return errors.New("the time of a record is over a year from that of the first")
	}
	if e.Period > maxPeriod {
		return fmt.Errorf("a sample would stand for %d events", e.Period)
	}
	return nil
}

func (rd *reader) keeps(event *Event, record *perfevent.Record) bool {
	switch record.Kind {
	case perfevent.Sample:
		event.samples++
		return event.chosen
	case perfevent.LostSamples:
		// At its end, perf adds up without a time what the kernel has reported already.
		return event.chosen && record.Time != 0
	default:
		return true
	}
}

func (rd *reader) deliver(e *queued) {
	record := &e.Record
	if rd.start == 0 {
		rd.start = record.Time
	}
	record.Time -= min(record.Time, rd.start)
	isMapping := record.Kind == perfevent.Mmap || record.Kind == perfevent.Mmap2
	switch {
	case record.Guest:
		return
	case record.Kind == perfevent.Sample:
		rd.samples++
	case record.Kind == unix.PERF_RECORD_KSYMBOL:
		rd.kernel.addGenerated(e.data)
	case isMapping && record.Kernel:
		rd.kernel.addMapping(&record.Mapping)
	case isMapping:
		rd.files.identify(&record.Mapping)
	}
	rd.visit(record)
}
