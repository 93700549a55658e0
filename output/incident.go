package output

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"gostack/stack"
)

// Reason says in one sentence why the flight recorder saved a profile. The words
// of a saved one stand as they are. The result is escaped.
func Reason(i *stack.Incident) string {
	if i.Reason != "" {
		return Escape(i.Reason)
	}
	text := causeText(i)
	if i.Condition != "" {
		text = Escape(i.Condition) + ": " + text
	}
	if len(i.Also) > 0 {
		var causes []string
		for _, cause := range i.Also {
			causes = append(causes, Escape(string(cause)))
		}
		text += "; then also " + strings.Join(causes, ", ")
	}
	return text
}

func causeText(i *stack.Incident) string {
	var subject stack.Party
	if i.Subject != nil {
		subject = *i.Subject
	}
	process := "process " + strconv.Itoa(subject.PID) + " " + shortQuote(subject.Process)
	value := strconv.FormatUint(i.Value, 10)
	switch {
	case i.Stall != nil:
		return stalledText(subject, i.Stall) + " of " + process + " " + stallText(i.Stall)
	case i.Cause == stack.CauseCPU:
		return process + " used " + value + "% of a CPU for a second"
	case i.Cause == stack.CauseRSS:
		return process + " had " + size(i.Value) + " resident"
	case i.Cause == stack.CauseThreads, i.Cause == stack.CauseGoroutines:
		return process + " had " + value + " " + string(i.Cause)
	case i.Cause == stack.CauseDeadlock && i.Dump != nil && len(i.Dump.Deadlocks) > 0:
		return Escape(DeadlockSummary(i.Dump, &i.Dump.Deadlocks[0]))
	case i.Cause == stack.CauseDeadlock && i.Dump != nil && len(i.Dump.LikelyDeadlocks) > 0:
		return "likely, " + Escape(DeadlockSummary(i.Dump, &i.Dump.LikelyDeadlocks[0]))
	case i.Cause == stack.CauseSignal:
		return "gostack got SIGUSR1"
	case i.Cause == stack.CauseKey:
		return "asked for in gostack top"
	case i.Cause == stack.CauseExit:
		return process + " exited"
	case i.Cause == stack.CauseEnd:
		return "the recording ended"
	}
	return Escape(string(i.Cause))
}

func stalledText(who stack.Party, s *stack.Stall) string {
	if who.Goroutine != 0 {
		return "goroutine " + strconv.FormatUint(who.Goroutine, 10)
	}
	text := "LWP " + strconv.Itoa(who.TID)
	if s.Thread != who.Process {
		text += " " + shortQuote(s.Thread)
	}
	return text
}

func stallText(s *stack.Stall) string {
	length := (time.Duration(s.LengthUS) * time.Microsecond).Round(10 * time.Millisecond).String()
	if !s.Ended {
		length = "over " + length
	}
	text := "stalled for " + length + atPlace(s.Place)
	doing := Escape(clip(s.Doing, longestCommand))
	switch s.Kind {
	case stack.OnLock:
		return text + ", blocked on a lock"
	case stack.InKernel:
		return text + ", uninterruptible [" + doing + "]"
	}
	return text + " [" + doing + "], away from its " + Escape(clip(s.HomeWait, longestCommand)) + atPlace(s.Home)
}

func atPlace(f *stack.Frame) string {
	if f == nil {
		return ""
	}
	return " at " + placeText(f)
}

// incidentLines say why a profile was saved, if it was for an incident.
func incidentLines(h *stack.Header) []string {
	i := h.Incident
	if i == nil {
		return nil
	}
	at := time.Duration(i.AtUS) * time.Microsecond
	lines := []string{
		"Saved for: " + Reason(i),
		fmt.Sprintf("Noticed: %s into the profile, at %s", duration(at), h.Time.Add(at).UTC().Format("2006-01-02T15:04:05.000Z")),
	}
	if s := i.Stall; s != nil && s.Ended {
		from, to := float64(s.StartUS)/1e6, float64(s.StartUS+s.LengthUS)/1e6
		lines[1] += fmt.Sprintf("; the stall is --from %.2f --to %.2f", max(from, 0), to)
		if i.Dump != nil && s.StartUS+s.LengthUS < i.AtUS {
			lines[1] += ", and was over before the dump"
		}
	}
	return lines
}

// incidentDump returns the text of the dump in a profile, or "" if it has none.
func incidentDump(h *stack.Header, options TextOptions) string {
	if h.Incident == nil || h.Incident.Dump == nil {
		return ""
	}
	var text strings.Builder
	_ = Text(&text, h.Incident.Dump, options) // A builder takes all that it is given.
	return text.String()
}

// incidentDumps ends a profile's text with its dumps, and says again why each
// was taken, since a terminal shows the end.
func (p *printer) incidentDumps(profile *stack.Profile) {
	for _, source := range profile.Sources {
		if dump := incidentDump(&source.Header, p.TextOptions); dump != "" {
			p.line()
			p.line(dump)
			p.line(p.paint(bold, "Saved for:"), " ", Reason(source.Incident))
		}
	}
}

// incidentHeader writes the first line of a profile that has an incident, with
// the words that a saved one has.
func incidentHeader(w io.Writer, r *stack.Record) error {
	type wordedIncident struct {
		stack.Incident
		Dump json.RawMessage `json:"dump,omitempty"`
	}
	type wordedHeader struct {
		*stack.Header
		Incident wordedIncident `json:"incident"`
	}
	incident := wordedIncident{Incident: *r.Profile.Incident}
	if incident.Reason == "" {
		incident.Reason = Reason(r.Profile.Incident)
	}
	if dump := r.Profile.Incident.Dump; dump != nil {
		var text bytes.Buffer
		_ = JSON(&text, dump) // A buffer takes all that it is given.
		incident.Dump = text.Bytes()
	}
	data, err := json.Marshal(struct {
		Version int          `json:"version"`
		Profile wordedHeader `json:"profile"`
	}{r.Version, wordedHeader{r.Profile, incident}})
	if err != nil {
		return err
	}
	return write(w, append(harden(data), '\n'))
}
