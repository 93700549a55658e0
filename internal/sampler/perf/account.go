package perf

import (
	"fmt"
	"time"

	"gostack/internal/format/perfevent"
	"gostack/stack"
)

// This file decides which samples count, and accounts for those that never came.

func (r *run) add(h *head) {
	record := &h.record
	switch {
	case record.Kind == perfevent.Sample && !r.admit(record, h.cpu):
		return
	case record.Kind == perfevent.Lost && !h.ofSamples:
		r.confused = true
		return
	case record.Kind == perfevent.Lost:
		r.lose(record.Count)
		return
	case record.Kind == perfevent.Throttle:
		r.poller.Note("the kernel skipped samples that came faster than kernel.perf_event_max_sample_rate; lower --rate, or raise --every")
	case record.Exec && r.Event != nil && r.Event.InProgram() && r.converter.Has(record.PID):
		r.poller.Note("a process started another program, in which " + r.Event.Name + " is not counted; profile that program itself")
	case record.Kind == perfevent.Exit:
		for _, cpu := range r.events.rings.cpus {
			delete(r.owners, threadOnCPU{record.TID, cpu.number})
		}
	}
	r.converter.Add(record)
}

// admit reports whether a sample is one of the profile's, and gives it its period.
func (r *run) admit(sample *perfevent.Record, cpu int) bool {
	from := r.events.byID[sample.ID]
	// Before the listing, the mappings are not known.
	if from == nil || sample.Time < r.armed || r.Event == nil && sample.Time < r.start {
		return false
	}
	sample.Period = from.period
	r.cover(sample.TID, time.Duration(from.period))
	key := threadOnCPU{sample.TID, cpu}
	if r.owners[key] == 0 {
		r.owners[key] = from.tid
	}
	if r.owners[key] != from.tid {
		return false
	}
	if r.Event != nil && r.Event.PerArchitecture() && sample.User.Narrow != (from.arch.Word == 4) {
		r.poller.Note(fmt.Sprintf("process %d has system calls of another architecture, which are not counted", sample.PID))
		return false
	}
	return true
}

// lose counts samples that the kernel dropped. Few of the fast clock's would have been kept.
func (r *run) lose(samples uint64) {
	r.lost += samples
	if r.Event == nil {
		period := clockPeriod(r.Period)
		if r.pace.fast {
			period = fastPeriod
		}
		lost := time.Duration(samples) * period
		r.cover(0, lost)
		samples = uint64((lost + r.Period - 1) / r.Period)
	}
	r.converter.Add(&perfevent.Record{Kind: perfevent.Lost, Count: samples})
}

// cover notes time on a CPU that the records account for. tid is 0 if its thread is not known.
func (r *run) cover(tid int, length time.Duration) {
	r.covered += length
	if r.events.hasFastClock() {
		r.pace.sampled[tid] += length
	}
}

// account counts, once, the samples of which no record has told. The kernel
// reports a loss only with the next record, and says nothing of the time that
// it may not sample.
func (r *run) account() {
	counted, lost := r.events.totals()
	stopped := now()
	r.events.stop()
	r.lose(max(lost, r.lost) - r.lost)
	if r.Mode != stack.CPU {
		return
	}
	// The clocks have run on since the end.
	inside := float64(r.reached-r.start) / float64(stopped-r.start)
	due := int64(inside * float64(time.Duration(counted)-r.before) / float64(r.Period))
	unseen := due - int64(r.covered/r.Period)
	// A busy thread ends with part of a period on each CPU, which is no news.
	if unseen > int64(len(r.events.rings.cpus)) && (!r.SeesKernel() || unseen*lightShare > due) {
		r.converter.Unseen(unseen)
	}
}
