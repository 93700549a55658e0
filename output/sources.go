package output

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"gostack/stack"
)

// sourceTitle says in one line what a profile or a dump is of.
func sourceTitle(s *stack.Source) string {
	if s.Mode == stack.Folded {
		return "Folded stacks of " + Escape(s.Processes[0].Name)
	}
	const most = 3
	var names []string
	for _, p := range s.Processes[:min(len(s.Processes), most)] {
		names = append(names, processName(p))
	}
	if more := len(s.Processes) - most; more > 0 {
		names = append(names, "and "+strconv.Itoa(more)+" more")
	}
	if len(names) == 0 {
		names = []string{"no process"}
	}
	title := strings.Join(names, ", ") + " on " + Escape(s.Host) + " at " + s.Time.UTC().Format(time.RFC3339)
	if s.Mode == stack.Once {
		return "Dump of " + title
	}
	length := microseconds(s.DurationUS)
	if s.FromUS > 0 {
		length += " from " + microseconds(s.FromUS) + " on"
	}
	return fmt.Sprintf("Profile of %s (%s, %s)", title, trigger(&s.Header), length)
}

func processName(p *stack.Profiled) string {
	if p.PID == 0 {
		return quote(p.Name)
	}
	return strconv.Itoa(p.PID) + " " + quote(p.Name)
}

func threadName(t *stack.Sampled) string {
	switch {
	case t.Of.Source.Mode == stack.Folded:
		return Escape(t.Of.Name)
	case t.Goroutines:
		return Escape(t.Name) + " of " + processName(t.Of)
	case t.TID == 0:
		return "threads called " + quote(t.Name)
	}
	return "LWP " + strconv.Itoa(t.TID) + " " + quote(t.Name)
}

// Sampling says in one line how well the sampling of a profile went.
func Sampling(s *stack.Summary) string {
	text := fmt.Sprintf("%s wanted, %d taken, %d missed; total pause %s, longest %s",
		count(int(s.Wanted), "tick"), s.Taken, s.Missed, microseconds(s.PauseUS), microseconds(s.LongestPauseUS))
	if s.GoroutineTicks > 0 && s.DurationUS > 0 {
		text += fmt.Sprintf("; goroutines read at %d of them (%.1f Hz)", s.GoroutineTicks, 1e6*float64(s.GoroutineTicks)/float64(s.DurationUS))
	}
	return text + shortfallText(s)
}

// shortfallText continues a line about the sampling with what the profile lacks.
func shortfallText(s *stack.Summary) string {
	text := lossesText(&s.Losses)
	if s.CutOff {
		text += "; cut off before its end"
	}
	return text
}

// sourceFacts returns the lines that follow a title.
func sourceFacts(s *stack.Source) (lines []string) {
	lines = incidentLines(&s.Header)
	switch {
	case s.PerfData:
		lines = append(lines, `Sampling: by "perf record"`+shortfallText(&s.Summary))
	case s.Mode != stack.Once && s.Mode != stack.Folded:
		lines = append(lines, "Sampling: "+Sampling(&s.Summary))
	}
	if s.Engine != "" {
		lines = append(lines, "Engine: "+Engine(&s.Header))
	}
	if len(s.Tags) > 0 {
		lines = append(lines, "Tags: "+pairs(s.Tags))
	}
	if s.System != nil {
		lines = append(lines, "System: "+systemText(s.System))
	}
	const mostLines = 100
	for _, p := range s.Processes {
		if len(lines) > mostLines {
			return append(lines, "and more processes, which --format json has")
		}
		name := "Process " + processName(p) + ": "
		if p.Parent != 0 {
			lines = append(lines, name+"parent "+strconv.Itoa(p.Parent)+commandLine(p.Args))
		}
		if p.Memory != nil {
			lines = append(lines, name+"memory: "+memoryText(p.Memory)+"; at most "+size(p.PeakRSS)+" resident")
		}
		if p.Task != nil {
			lines = append(lines, name+"task: "+taskText(p.Task))
		}
	}
	return lines
}

func threadFacts(t *stack.Sampled) (lines []string) {
	if t.Sched != nil {
		lines = append(lines, threadName(t)+": sched: "+schedText(t.Sched))
	}
	if t.Counters != nil {
		lines = append(lines, threadName(t)+": counters: "+countersText(t.Counters))
	}
	return lines
}

// activity words a total's state, as a dump does.
func activity(t *stack.Total) string {
	return waitText(&stack.Thread{State: t.State, Wait: &stack.Wait{Syscall: t.Syscall, Object: t.Wait}})
}
