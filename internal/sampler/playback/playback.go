// Package playback makes a profile of what "perf record" saved. It joins the
// file's records to the converter and the recorder that a live profile uses, and
// reads no process.
package playback

import (
	"cmp"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/format/perfevent"
	"gostack/internal/sampler/convert"
	"gostack/internal/sampler/recorder"
	"gostack/internal/source/perfdata"
	"gostack/internal/source/sampled"
	"gostack/internal/target"
	"gostack/stack"
)

// Options say what to make of a recording.
type Options struct {
	// Event names the event whose samples to take. The default is the first.
	Event string
	// NameDeadline bounds a wait for names, unless it is 0.
	NameDeadline time.Duration
}

// The limits of a saved profile.
const (
	lowestRate  = 0.001
	highestRate = 10000
	maxWeight   = 1 << 28
)

const (
	// eventRate is how many ticks a second of a profile of events has.
	eventRate = 100
	// batchSize is how many records are converted before their stacks are named.
	batchSize = 4096
)

// A player is the state of one call of Play.
type player struct {
	Options
	session   *target.Session
	recording *perfdata.Recording
	store     *perfdata.Store
	emit      func(*stack.Record)

	// converter and recorder are nil until the first record.
	converter *convert.Converter
	recorder  *recorder.Recorder
	// batches leads to the goroutine that names stacks, which closes recorded when it is done.
	batches  chan *recorder.Batch
	recorded chan struct{}

	records int
	latest  uint64
	// timeless is set if samples have no times. Each then gets a tick of its own.
	timeless bool
	// held has the runtimes whose part the samples lack.
	held map[string]bool
}

// Play gives emit the records of the profile. It may call emit from another
// goroutine, but not after it has returned. After an error the profile has no end.
func Play(session *target.Session, recording *perfdata.Recording, options Options, emit func(*stack.Record)) error {
	p := &player{
		Options: options, session: session, recording: recording, emit: emit,
		store: recording.Store(session.Search.Sysroot), held: map[string]bool{},
	}
	cut, err := recording.Read(options.Event, p.add)
	if err != nil {
		p.stop()
		return err
	}
	if p.converter == nil {
		p.begin()
	}
	for _, note := range recording.Notes() {
		p.note(note)
	}
	p.batches <- p.converter.Finish()
	p.stop()
	summary := p.recorder.Summary(time.Duration(p.latest))
	summary.CutOff = cut
	emit(&stack.Record{End: &summary})
	return nil
}

func (p *player) begin() {
	header := headerOf(p.recording)
	p.converter = convert.New(p.session, convert.Options{
		Mode: header.Mode, Period: header.Period(), Machine: p.recording.Machine(),
		Sparse: true, Follow: true, Tree: true,
		Host: host{p.store}, KernelName: p.store.KernelName, Held: p.noteRuntime,
	})
	p.recorder = recorder.New(p.session, header, p.NameDeadline, p.emit)
	p.batches = make(chan *recorder.Batch, 1)
	p.recorded = make(chan struct{})
	go func() {
		defer close(p.recorded)
		for batch := range p.batches {
			p.recorder.Record([]*recorder.Batch{batch})
		}
	}()
	if note := stacksNote(p.recording.Chosen.Attr); note != "" {
		p.converter.Emit(recorder.Note(note))
	}
	p.timeless = p.recording.Chosen.Attr.Sample_type&unix.PERF_SAMPLE_TIME == 0
	if p.timeless {
		p.converter.Emit(recorder.Note(`its samples have no times, so the timeline shows only their order; "perf record -T" adds them`))
	}
}

// stop waits until all batches have been recorded.
func (p *player) stop() {
	if p.batches != nil {
		close(p.batches)
		<-p.recorded
	}
}

func (p *player) add(record *perfevent.Record) {
	if p.converter == nil {
		p.begin()
	}
	if p.timeless {
		record.Time = p.latest
		if record.Kind == perfevent.Sample {
			p.latest += uint64(p.converter.Period)
		}
	}
	p.latest = max(p.latest, record.Time)
	if p.converter.Mode == stack.CPU {
		// Every sample counts once, however the kernel has rounded its period.
		record.Period = 0
	}
	for record.Period > maxWeight {
		part := *record
		part.Period = maxWeight
		record.Period -= maxWeight
		p.convert(&part)
	}
	p.convert(record)
}

func (p *player) convert(record *perfevent.Record) {
	p.converter.Add(record)
	p.records++
	if p.records%batchSize == 0 {
		p.batches <- p.converter.Take()
	}
}

// note tells the user something now, and keeps it in the profile.
func (p *player) note(text string) {
	p.session.Warn(text)
	p.converter.Emit(recorder.Note(text))
}

func (p *player) noteRuntime(_ int, runtime string) (keep bool) {
	if !p.held[runtime] {
		p.held[runtime] = true
		note := fmt.Sprintf("perf records only native stacks; \"gostack profile\" adds what the %s runtime knows", runtime)
		p.converter.Emit(recorder.Note(note))
	}
	return true
}

// headerOf makes a profile of time from the samples of a clock, and one of events from any others.
func headerOf(recording *perfdata.Recording) *stack.Header {
	attr := recording.Chosen.Attr
	header := &stack.Header{
		Host: cmp.Or(recording.Host, "an unknown host"), Time: recording.Began().UTC().Truncate(time.Millisecond),
		Engine: stack.Perf, PerfData: true, Mode: stack.CPU, Rate: float64(attr.Sample),
	}
	byFrequency := attr.Bits&unix.PerfBitFreq != 0
	if !byFrequency {
		header.Rate = float64(time.Second) / float64(attr.Sample)
	}
	if attr.IsClock() && header.Rate >= lowestRate && header.Rate <= highestRate {
		return header
	}
	header.Mode = stack.Events
	header.Rate = eventRate
	header.Event = cmp.Or(recording.Chosen.PlainName(), "unnamed")
	if !byFrequency && attr.Sample <= maxWeight {
		header.Every = int64(attr.Sample)
	}
	return header
}

// stacksNote says what the stacks of an event are worth, unless they are as good as our own.
func stacksNote(attr *perfevent.Attr) string {
	const advice = `; "perf record --call-graph dwarf" gives whole stacks`
	switch {
	case attr.Sample_type&unix.PERF_SAMPLE_STACK_USER != 0:
		return ""
	case attr.Sample_type&unix.PERF_SAMPLE_CALLCHAIN != 0 && attr.Bits&unix.PerfBitExcludeCallchainUser == 0:
		return "the kernel followed frame pointers, so code that keeps none hides its callers" + advice
	}
	return "its samples have no callers" + advice
}

// host implements convert.Host, with one store for all processes.
type host struct{ store *perfdata.Store }

func (h host) Store(int, sampled.Layout) (store sampled.Store, release func()) {
	return h.store, func() {}
}

func (host) Args(int) []string { return nil }
