package output

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"gostack/stack"
)

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

func percent(share float64) string { return strconv.FormatFloat(100*share, 'f', 1, 64) + "%" }

func microseconds(n int64) string { return duration(time.Duration(n) * time.Microsecond) }

// duration keeps about four digits.
func duration(d time.Duration) string {
	unit := time.Microsecond
	for d/unit >= 10000 && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit).String()
}

func size(bytes uint64) string {
	value, units := float64(bytes)/1024, []string{"KiB", "MiB", "GiB", "TiB"}
	for ; value >= 1024 && len(units) > 1; units = units[1:] {
		value /= 1024
	}
	return strconv.FormatFloat(value, 'f', 1, 64) + " " + units[0]
}

// word escapes text, and quotes it if a shell would need that.
func word(text string) string {
	if text == "" || strings.ContainsAny(text, " \t\n\"'") {
		return quote(text)
	}
	return Escape(text)
}

func pairs(values map[string]string) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, word(key)+"="+word(values[key]))
	}
	return strings.Join(parts, " ")
}

func commandLine(args []string) string {
	if len(args) == 0 {
		return ""
	}
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = word(arg)
	}
	return ", command: " + strings.Join(words, " ")
}

func signalText(s *stack.Signal) string {
	text := fmt.Sprintf("%s (%d) in LWP %d", s.Name, s.Number, s.TID)
	if s.Cause != "" {
		text += ": " + s.Cause
	}
	if s.Address != nil {
		text += ", at " + s.Address.String()
	}
	return Escape(text)
}

func schedText(s *stack.Sched) string {
	return fmt.Sprintf("CPU %d, priority %d, nice %d, ran %s, waited %s for a CPU, %d voluntary and %d involuntary switches",
		s.CPU, s.Priority, s.Nice, duration(time.Duration(s.RunNS)), duration(time.Duration(s.WaitNS)), s.Voluntary, s.Involuntary)
}

func countersText(c *stack.Counters) string {
	return fmt.Sprintf("%d cycles, %d instructions", c.Cycles, c.Instructions)
}

func memoryText(m *stack.Memory) string {
	return fmt.Sprintf("%s resident, %s swapped, %d minor and %d major faults", size(m.RSSBytes), size(m.SwapBytes), m.MinorFaults, m.MajorFaults)
}

func taskText(t *stack.Task) string {
	return fmt.Sprintf("%s, %s user and %s system time, %s read, %s written", count(t.Threads, "thread"),
		microseconds(int64(t.UserMS)*1000), microseconds(int64(t.SystemMS)*1000), size(t.ReadBytes), size(t.WrittenBytes))
}

func systemText(s *stack.System) string {
	return fmt.Sprintf("%s of %s available, load %.2f %.2f %.2f", size(s.AvailableBytes), size(s.TotalBytes), s.Load[0], s.Load[1], s.Load[2])
}
