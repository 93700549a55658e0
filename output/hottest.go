package output

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gostack/stack"
)

// How much of a profile the text shows. Merged dumps show every stack.
const (
	mostFunctions = 20
	mostStacks    = 50
)

// A stackGroup is the totals whose stacks have the same functions.
type stackGroup struct {
	node   int32
	count  int64
	totals []*stack.Total
}

// ProfileText writes a profile's hottest functions, and then its stacks, the
// most frequent first.
func ProfileText(w io.Writer, profile *stack.Profile, options TextOptions) error {
	p := newPrinter(w, options)
	for _, source := range profile.Sources {
		p.line(p.paint(bold, sourceTitle(source)))
		for _, line := range sourceFacts(source) {
			p.line(line)
		}
		for _, note := range source.Notes {
			p.line(p.paint(yellow, "Note:"), " ", Escape(note))
		}
	}
	for _, thread := range profile.Threads {
		for _, line := range threadFacts(thread) {
			p.line(line)
		}
	}
	tree := newCallTree(profile)
	groups, all := groupStacks(tree)
	p.line()
	if all == 0 {
		p.line("No samples.")
		p.incidentDumps(profile)
		return p.Flush()
	}
	functions := functionsOf(tree, groups)
	if isWall(profile) {
		wall := newWallTime(profile)
		p.wallTables(wall)
		functions = wall.reassign(functions)
	}
	p.hottest(profile, functions, all)
	onlyDumps := !slices.ContainsFunc(profile.Sources, func(s *stack.Source) bool { return s.Mode != stack.Once })
	var shown int64
	for i, g := range groups {
		p.line()
		if i == mostStacks && !onlyDumps {
			p.line("and ", count(len(groups)-i, "more stack"), " with ", shareOf(all-shown, all), " of the ", unit(profile), "; the other formats have them all")
			break
		}
		p.stackGroup(profile, g, all)
		shown += g.count
	}
	p.incidentDumps(profile)
	return p.Flush()
}

func shareOf(part, whole int64) string { return percent(float64(part) / float64(whole)) }

func groupStacks(tree *callTree) (groups []*stackGroup, all int64) {
	byNode := map[int32]*stackGroup{}
	for i := range tree.profile.Totals {
		total := &tree.profile.Totals[i]
		node := tree.add(0, total.Stack)
		if byNode[node] == nil {
			byNode[node] = &stackGroup{node: node}
			groups = append(groups, byNode[node])
		}
		g := byNode[node]
		g.count += total.Count
		g.totals = append(g.totals, total)
		all += total.Count
	}
	slices.SortStableFunc(groups, func(a, b *stackGroup) int { return cmp.Compare(b.count, a.count) })
	return groups, all
}

// A hotFunction has the counts of a function, by itself and with what it calls.
type hotFunction struct {
	name        string
	self, total int64
	// counted is the last group in total, which recursion must not add twice.
	counted *stackGroup
}

func functionsOf(tree *callTree, groups []*stackGroup) []hotFunction {
	functions := make([]hotFunction, len(tree.names))
	for _, g := range groups {
		functions[tree.nodes[g.node].name].self += g.count
		for name := range tree.outward(g.node) {
			if f := &functions[name]; f.counted != g {
				f.name = tree.names[name]
				f.total += g.count
				f.counted = g
			}
		}
	}
	return slices.DeleteFunc(functions, func(f hotFunction) bool { return f.counted == nil })
}

func (p *printer) hottest(profile *stack.Profile, functions []hotFunction, all int64) {
	slices.SortStableFunc(functions, func(a, b hotFunction) int { return cmp.Or(cmp.Compare(b.self, a.self), cmp.Compare(b.total, a.total)) })
	p.line(p.paint(bold, "Hottest functions"), " (", strconv.FormatInt(all, 10), " ", unit(profile), "):")
	if profile.Event == "" {
		p.line("    self   total   samples  function")
	} else {
		p.line("    self   total    events  function")
	}
	for _, f := range functions[:min(len(functions), mostFunctions)] {
		p.line(fmt.Sprintf("%8s%8s%10d  ", shareOf(f.self, all), shareOf(f.total, all), f.self), p.paint(green, f.name))
	}
}

func (p *printer) stackGroup(profile *stack.Profile, g *stackGroup, all int64) {
	threads, doing, labels, stacks := map[int]int64{}, map[string]int64{}, map[string]int64{}, map[int]int64{}
	for _, t := range g.totals {
		threads[t.Thread] += t.Count
		if text := activity(t); text != "" {
			doing[text] += t.Count
		}
		stacks[t.Stack] += t.Count
		if len(t.Labels) > 0 {
			labels["labels: "+pairs(t.Labels)] += t.Count
		}
	}
	who := threadName(profile.Threads[heaviest(threads)[0]-1])
	if len(threads) > 1 {
		who += " and " + count(len(threads)-1, "other")
	}
	p.line(p.paint(bold, amount(profile, g.count)+", "+shareOf(g.count, all)), " (", who, "):")
	p.shares(doing, g.count)
	p.shares(labels, g.count)
	p.commonFrames(profile, heaviest(stacks))
}

// heaviest returns the keys with the largest values first.
func heaviest[K cmp.Ordered](counts map[K]int64) []K {
	return slices.SortedFunc(maps.Keys(counts), func(a, b K) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

func (p *printer) shares(counts map[string]int64, whole int64) {
	const most = 3
	lines := heaviest(counts)
	for _, line := range lines[:min(len(lines), most)] {
		if counts[line] == whole {
			p.note(line)
		} else {
			p.note(shareOf(counts[line], whole), " of them: ", line)
		}
	}
	if more := len(lines) - most; more > 0 {
		p.note("and ", count(more, "more such line"))
	}
}

// commonFrames writes stacks with the same functions as one. A line number is
// shown only where they agree on it.
func (p *printer) commonFrames(profile *stack.Profile, stacks []int) {
	frames := slices.Collect(profile.Frames(stacks[0]))
	varies := make([]bool, len(frames))
	for _, id := range stacks[1:] {
		i := 0
		for f := range profile.Frames(id) {
			if i < len(frames) && f.Line != frames[i].Line {
				varies[i] = true
			}
			i++
		}
	}
	for i, f := range frames {
		// A function without a name is shown by its start, which all the stacks share.
		shown := *f
		shown.Offset = cmp.Or(f.FunctionOffset, f.Offset)
		text := p.frameText(&shown)
		if at := strings.LastIndex(text, ":"+strconv.Itoa(f.Line)); varies[i] && f.File != "" && at >= 0 {
			text = text[:at] + text[at+1+len(strconv.Itoa(f.Line)):]
		}
		p.note(fmt.Sprintf("#%-2d ", i), text)
	}
	p.end(profile.Stacks[stacks[0]-1].End)
}
