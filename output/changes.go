package output

import (
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"gostack/stack"
)

// How much of a comparison the text shows.
const (
	mostChanges = 15
	mostPiles   = 10
)

// ComparisonText writes what grew and what shrank, the largest first. For dumps,
// the stacks that piled up follow.
func ComparisonText(w io.Writer, c *stack.Comparison, options TextOptions) error {
	p := newPrinter(w, options)
	for _, line := range comparisonFacts(c) {
		p.line(line)
	}
	p.line()
	p.changes(c)
	piles := slices.DeleteFunc(slices.Clone(c.Changes), func(change *stack.Change) bool {
		return change.Example == nil || change.Doubtful || !change.Grew()
	})
	for _, change := range piles[:min(len(piles), mostPiles)] {
		p.line()
		p.line(p.paint(bold, measured(c, change.Now-change.Base)+" more "+Escape(change.Who)), ":")
		p.note(activity(change.Example))
		p.commonFrames(c.Now, []int{change.Example.Stack})
	}
	return p.Flush()
}

// comparisonFacts says what is compared, and how.
func comparisonFacts(c *stack.Comparison) []string {
	lines := slices.Concat(sideTitles("Base: ", c.Base), sideTitles("Now:  ", c.Now))
	if overall := overallText(c); overall != "" {
		lines = append(lines, "In all: "+overall)
	}
	switch c.Measure {
	case stack.ByThreads:
		lines = append(lines, "Figures: threads in a function or in what it calls, on average; 0.500 is one for half of the time")
	case stack.ByShare:
		lines = append(lines, "Figures: the share of the "+unit(c.Now)+" in a function or in what it calls")
	case stack.ByCount:
		if len(c.Base.Sources)+len(c.Now.Sources) > 2 {
			lines = append(lines, "Figures: the mean of each side's dumps")
		}
	}
	if c.Base.Sources[0].Mode == stack.Folded || c.Now.Sources[0].Mode == stack.Folded {
		lines = append(lines, "Note: folded stacks do not say when their samples were taken, so chance is only estimated")
	}
	if len(c.Unmatched) > 0 {
		var names []string
		for _, module := range c.Unmatched {
			names = append(names, Escape(path.Base(module)))
		}
		slices.Sort(names)
		lines = append(lines, "Note: the sides do not have the same build of "+strings.Join(slices.Compact(names), ", ")+
			", so functions without a name count as one there; --debug-dir can name them")
	}
	return lines
}

func sideTitles(label string, p *stack.Profile) (lines []string) {
	const most = 3
	for _, source := range p.Sources[:min(len(p.Sources), most)] {
		lines = append(lines, label+sourceTitle(source))
	}
	if more := len(p.Sources) - most; more > 0 {
		lines = append(lines, label+"and "+strconv.Itoa(more)+" more")
	}
	return lines
}

// overallText gives the sums of both sides, which shares do not show.
func overallText(c *stack.Comparison) string {
	if c.Measure == stack.ByShare {
		return intensity(c.Base) + ", now " + intensity(c.Now)
	}
	var kinds []string
	sums := map[string][2]float64{}
	for _, r := range c.Rows {
		kind := Escape(r.Who)
		switch {
		case c.Measure == stack.ByCount:
		case r.Waiting:
			kind = "waiting"
		default:
			kind = "running"
		}
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
		sums[kind] = [2]float64{sums[kind][0] + r.Base, sums[kind][1] + r.Now}
	}
	slices.Sort(kinds)
	for i, kind := range kinds {
		kinds[i] = measured(c, sums[kind][0]) + " " + kind + ", now " + measured(c, sums[kind][1])
	}
	return strings.Join(kinds, "; ")
}

// intensity says how much a profile counted in each second, or in all if it has no length.
func intensity(p *stack.Profile) string {
	var all, lengthUS int64
	for i := range p.Totals {
		all += p.Totals[i].Count
	}
	for _, source := range p.Sources {
		lengthUS += source.DurationUS
	}
	perSecond := 1e6 * float64(all) / float64(lengthUS)
	switch {
	case lengthUS == 0 || p.Sources[0].Mode == stack.Wall:
		return amount(p, all)
	case p.Event != "":
		return fmt.Sprintf("%.1f %s a second", perSecond, unit(p))
	}
	return percent(perSecond*p.Period.Seconds()) + " of a CPU"
}

// measured words a value of a comparison.
func measured(c *stack.Comparison, value float64) string {
	switch {
	case c.Measure == stack.ByShare:
		return percent(value)
	case c.Measure == stack.ByThreads && value < 100:
		return strconv.FormatFloat(value, 'f', 3, 64)
	}
	return strconv.FormatFloat(math.Round(10*value)/10, 'f', -1, 64)
}

// changes writes the tables of a comparison.
func (p *printer) changes(c *stack.Comparison) {
	certain := slices.DeleteFunc(slices.Clone(c.Changes), func(change *stack.Change) bool { return change.Doubtful })
	doubtful := slices.DeleteFunc(slices.Clone(c.Changes), func(change *stack.Change) bool { return !change.Doubtful })
	if len(certain) == 0 {
		p.line(p.paint(bold, "No change"), " beyond chance.")
		if c.Margin > 0 {
			p.line("Chance could hide one of up to ", measured(c, c.Margin), "; longer profiles would show more.")
		}
	}
	apart := len(certain) == 0
	table := func(title, attribute string, changes []*stack.Change) {
		if len(changes) == 0 {
			return
		}
		if apart {
			p.line()
		}
		apart = true
		p.changeTable(c, title, attribute, changes)
	}
	titles := map[string][]*stack.Change{}
	for _, change := range certain {
		title := changeTitle(c, change)
		titles[title] = append(titles[title], change)
	}
	for _, title := range []string{"Piled up", "Grew", "Grew, running", "Grew, waiting"} {
		table(title, red, titles[title])
	}
	for _, title := range []string{"Fewer", "Shrank", "Shrank, running", "Shrank, waiting"} {
		table(title, green, titles[title])
	}
	table(doubtTitle(c), faint, doubtful)
}

func changeTitle(c *stack.Comparison, change *stack.Change) string {
	title := "Shrank"
	if change.Grew() {
		title = "Grew"
	}
	switch {
	case c.Measure == stack.ByCount && change.Grew():
		return "Piled up"
	case c.Measure == stack.ByCount:
		return "Fewer"
	case c.Measure == stack.ByShare:
		return title
	case change.Waiting:
		return title + ", waiting"
	}
	return title + ", running"
}

func doubtTitle(c *stack.Comparison) string {
	switch {
	case c.Measure == stack.ByCount:
		return "May be chance, as two looks at a steady program differ so much"
	case len(c.Base.Timeline) == 0 || len(c.Now.Timeline) == 0:
		return "May be chance, as the samples are few"
	}
	return "May be chance, as it varies about as much within a profile"
}

func (p *printer) changeTable(c *stack.Comparison, title, attribute string, changes []*stack.Change) {
	subject := "function"
	if c.Measure == stack.ByCount {
		subject = "where"
	}
	p.line(p.paint(bold, title), ":")
	p.line("    change      base       now  ", subject)
	for _, change := range changes[:min(len(changes), mostChanges)] {
		difference := "-" + measured(c, change.Base-change.Now)
		if change.Grew() {
			difference = "+" + measured(c, change.Now-change.Base)
		}
		p.line(p.paint(attribute, fmt.Sprintf("%10s", difference)),
			fmt.Sprintf("%10s%10s  ", measured(c, change.Base), measured(c, change.Now)), changeText(c, change))
	}
	if more := len(changes) - mostChanges; more > 0 {
		p.note("and ", strconv.Itoa(more), " smaller ones")
	}
}

func changeText(c *stack.Comparison, change *stack.Change) string {
	doing := activity(&stack.Total{State: change.State, Syscall: change.Syscall})
	if c.Measure == stack.ByCount {
		return Escape(change.Who) + atPlace(change.Function) + " [" + doing + "]"
	}
	var details []string
	switch {
	case change.Waiting:
		details = append(details, doing)
	case change.Callee != nil:
		details = append(details, "mostly in "+shortName(frameName(change.Callee)))
	}
	if change.Caller != nil {
		details = append(details, "under "+shortName(frameName(change.Caller)))
	}
	if len(details) == 0 {
		return shortName(frameName(change.Function))
	}
	return shortName(frameName(change.Function)) + "  (" + strings.Join(details, ", ") + ")"
}
