package output

import (
	"bufio"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"gostack/stack"
)

// rowCounts returns the counts of each row for other tools, base first. The
// base is scaled to the other side's length and rate. Those tools would show any
// difference as a change, so a profile's rows that are part of none get equal counts.
func rowCounts(c *stack.Comparison) [][2]int64 {
	counts := make([][2]int64, len(c.Rows))
	// Many rare stacks, each rounded alone, would vanish.
	owed := map[*stack.Change]float64{}
	for i, r := range c.Rows {
		now := int64(math.Round(r.Now * c.Scale))
		counts[i] = [2]int64{now, now}
		if r.Change != nil && !r.Change.Doubtful || c.Measure == stack.ByCount {
			exact := r.Base*c.Scale + owed[r.Change]
			counts[i][0] = int64(max(math.Round(exact), 0))
			owed[r.Change] = exact - float64(counts[i][0])
		}
	}
	return counts
}

// ComparisonFolded writes each stack with its count in the base and its count
// now, which flamegraph.pl draws in two colours.
func ComparisonFolded(w io.Writer, c *stack.Comparison) error {
	sums := make([][2]int64, len(c.Named.Stacks))
	for i, counts := range rowCounts(c) {
		sum := &sums[c.Rows[i].Stack-1]
		sum[0] += counts[0]
		sum[1] += counts[1]
	}
	var lines []string
	for i, sum := range sums {
		if sum == [2]int64{} {
			continue
		}
		var names []string
		for f := range c.Named.Frames(i + 1) {
			names = append(names, foldedName(Escape(frameName(f))))
		}
		slices.Reverse(names)
		lines = append(lines, strings.Join(names, ";")+" "+strconv.FormatInt(sum[0], 10)+" "+strconv.FormatInt(sum[1], 10)+"\n")
	}
	slices.Sort(lines)
	out := bufio.NewWriterSize(w, 64<<10) // It keeps any error for Flush.
	for _, line := range lines {
		_, _ = out.WriteString(line)
	}
	return out.Flush()
}

// ComparisonPprof writes what "pprof -diff_base" would: the samples of the base
// are negative, and have the label pprof::base.
func ComparisonPprof(w io.Writer, c *stack.Comparison) error {
	source := *c.Now.Sources[0]
	source.Notes = comparisonFacts(c)
	source.Incident = nil
	p := *c.Named
	p.Sources = []*stack.Source{&source}
	p.Period = c.Now.Period
	p.Event = c.Now.Event
	p.Threads = []*stack.Sampled{{Of: &stack.Profiled{Source: &stack.Source{}}}}
	isBase := map[string]string{"pprof::base": "true"}
	for i, counts := range rowCounts(c) {
		r := &c.Rows[i]
		if counts[0] > 0 {
			p.Totals = append(p.Totals, stack.Total{Thread: 1, Stack: r.Stack, State: r.State, Syscall: r.Syscall, Count: -counts[0], Labels: isBase})
		}
		if counts[1] > 0 {
			p.Totals = append(p.Totals, stack.Total{Thread: 1, Stack: r.Stack, State: r.State, Syscall: r.Syscall, Count: counts[1]})
		}
	}
	return Pprof(w, &p)
}
