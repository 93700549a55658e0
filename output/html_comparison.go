package output

import (
	"io"
	"strings"

	"gostack/stack"
)

// A pageComparison has, for each total, its value on both sides, and the part
// of their mean by which it grew beyond chance. That is negative if it shrank.
type pageComparison struct {
	Measure string    `json:"measure"`
	Base    []float64 `json:"base"`
	Now     []float64 `json:"now"`
	Growth  []float64 `json:"growth"`
}

// ComparisonHTML writes a comparison as a page with a flame graph in two colours.
// A frame is as wide as the mean of both sides, so that what is gone still shows.
func ComparisonHTML(w io.Writer, c *stack.Comparison) error {
	d := newPageData(c.Now)
	d.Title = "Changes: " + sourceTitle(c.Now.Sources[0])
	d.Facts = comparisonFacts(c)
	var tables strings.Builder
	p := newPrinter(&tables, TextOptions{})
	p.changes(c)
	_ = p.Flush() // A builder takes all that it is given.
	d.Summary = []string{strings.TrimSuffix(tables.String(), "\n")}
	d.Threads = []pageThread{{}}
	measures := [...]string{stack.ByThreads: "threads", stack.ByShare: "share", stack.ByCount: "count"}
	sides := &pageComparison{Measure: measures[c.Measure], Base: []float64{}, Now: []float64{}, Growth: []float64{}}
	d.Comparison = sides
	tree := newCallTree(c.Named)
	for _, r := range c.Rows {
		mean, growth := (r.Base+r.Now)/2, 0.0
		if change := r.Change; change != nil && !change.Doubtful {
			growth = mean * (change.Now - change.Base) / (change.Now + change.Base)
		}
		state := d.state(&stack.Total{State: r.State, Syscall: r.Syscall}, !r.Waiting)
		d.Totals = append(d.Totals, 0, float64(tree.add(0, r.Stack)), float64(state), mean)
		sides.Base = append(sides.Base, r.Base)
		sides.Now = append(sides.Now, r.Now)
		sides.Growth = append(sides.Growth, growth)
	}
	return d.write(w, tree)
}
