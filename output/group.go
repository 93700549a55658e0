package output

import (
	"slices"
	"strconv"
	"strings"

	"gostack/stack"
)

// tally counts how often each key comes up.
type tally[T string | *stack.Thread] struct {
	index map[string]int
	lists [][]T
}

func (t *tally[T]) add(key string, item T) {
	i, seen := t.index[key]
	if !seen {
		if t.index == nil {
			t.index = map[string]int{}
		}
		i, t.lists = len(t.lists), append(t.lists, nil)
		t.index[key] = i
	}
	t.lists[i] = append(t.lists[i], item)
}

// ranked returns the items by key, the most frequent first.
func (t *tally[T]) ranked() [][]T {
	slices.SortStableFunc(t.lists, func(a, b []T) int { return len(b) - len(a) })
	return t.lists
}

func (p *printer) groupedThreads(threads []*stack.Thread) {
	var stacks tally[*stack.Thread]
	for _, t := range threads {
		key := stack.AppendKey(nil, t.Kernel, stack.Complete)
		key = stack.AppendKey(key, t.Frames, t.End)
		stacks.add(string(key), t)
	}
	for _, group := range stacks.ranked() {
		p.line()
		if len(group) == 1 {
			p.thread(group[0])
		} else {
			p.threadGroup(group)
		}
	}
}

func (p *printer) threadGroup(group []*stack.Thread) {
	var names, notes tally[string]
	var tids []int
	for _, t := range group {
		tids = append(tids, t.TID)
		names.add(t.Name, t.Name)
		for _, line := range threadNotes(t) {
			notes.add(line, line)
		}
	}
	name := quote(names.ranked()[0][0])
	if others := len(names.lists) - 1; others > 0 {
		name += " and " + count(others, "other name")
	}
	p.line(p.paint(bold, "Threads: "+strconv.Itoa(len(group))), " (LWP ", ranges(tids), " ", name, "):")
	const mostNotes = 5
	lines := notes.ranked()
	for _, same := range lines[:min(len(lines), mostNotes)] {
		if len(same) == len(group) {
			p.note(same[0])
		} else {
			p.note(strconv.Itoa(len(same)), " of them: ", same[0])
		}
	}
	if more := len(lines) - mostNotes; more > 0 {
		p.note("and ", count(more, "more such line"), "; leave out --group to see them")
	}
	p.threadStack(group[0])
}

// ranges writes numbers as "3, 5-9".
func ranges(numbers []int) string {
	slices.Sort(numbers)
	var parts []string
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		part := strconv.Itoa(numbers[0])
		if n > 1 {
			part += "-" + strconv.Itoa(numbers[n-1])
		}
		parts, numbers = append(parts, part), numbers[n:]
	}
	return strings.Join(parts, ", ")
}
