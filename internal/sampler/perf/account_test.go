package perf

import (
	"strings"
	"testing"

	"gostack/internal/format/perfevent"
	"gostack/internal/sampler/convert"
	"gostack/internal/sampler/poll"
	"gostack/internal/target"
)

// To make the kernel throttle an event, a test would have to change a setting of the whole machine.
func TestThrottlingGetsANote(t *testing.T) {
	var warnings string
	session := target.NewSession(target.Options{}, func(message string) { warnings += message })
	defer session.Close()
	r := &run{Engine: &Engine{poller: poll.New(session, poll.Options{})}, converter: convert.New(session, convert.Options{Period: 1e6})}
	r.add(&head{ofSamples: true, record: perfevent.Record{Kind: perfevent.Throttle}})
	if !strings.Contains(warnings, "perf_event_max_sample_rate") {
		t.Errorf("the warnings are %q", warnings)
	}
}
