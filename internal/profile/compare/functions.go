package compare

import (
	"cmp"
	"maps"
	"slices"

	"gostack/internal/explain"
	"gostack/stack"
)

// When a function gets slower, its callers and its callees grow too. So each
// round takes the one that changed most for its size, and sets its stacks aside.
// Another function is a change only if what remains of it is one.

// most is the part of a change that makes one function stand for it.
const most = 0.8

// A function is a candidate for a change.
type function struct {
	location int
	rows     []*row
	// whole is its difference in all of its rows, and left has the counts of those that no change has taken.
	whole difference
	left  [2]series
}

// A search finds the changes among the running samples, or among the waiting ones.
type search struct {
	*comparer
	judge
	functions  map[int]*function
	candidates []*function
}

func (c *comparer) findFunctions(waiting bool) {
	s := &search{comparer: c, judge: judge{scales: &c.scales, waiting: waiting}, functions: map[int]*function{}}
	for _, r := range c.rows {
		if r.Waiting == waiting && !r.idle {
			s.addRow(r)
		}
	}
	for _, location := range slices.Sorted(maps.Keys(s.functions)) {
		f := s.functions[location]
		f.whole = s.measure(&f.left)
		if s.matters(f.whole) && f.whole.size() > f.whole.leastMargin {
			s.candidates = append(s.candidates, f)
		}
		if !waiting {
			c.Margin = max(c.Margin, f.whole.margin)
		}
	}
	for _, doubtful := range []bool{false, true} {
		for f := s.next(doubtful); f != nil; f = s.next(doubtful) {
			s.take(f, doubtful)
		}
	}
}

func (s *search) addRow(r *row) {
	s.wholes[base] += r.Base
	s.wholes[now] += r.Now
	for _, location := range r.functions {
		f := s.functions[location]
		if f == nil {
			f = &function{location: location}
			s.functions[location] = f
		}
		f.rows = append(f.rows, r)
		f.count(r, 1)
	}
}

func (f *function) count(r *row, factor float64) {
	f.left[base].add(&r.counts[base], factor)
	f.left[now].add(&r.counts[now], factor)
}

// beyondChance returns the part of a difference that chance does not explain.
func beyondChance(d difference, doubtful bool) float64 {
	if doubtful {
		return d.size() - d.leastMargin
	}
	return d.size() - d.margin
}

// next returns the function that best explains some of what is left, or nil.
func (s *search) next(doubtful bool) *function {
	var best *function
	var bestScore float64
	changed := map[int]difference{}
	for _, f := range s.candidates {
		left := s.measure(&f.left)
		agrees := (left.now > left.base) == (f.whole.now > f.whole.base)
		if !agrees || !s.matters(left) || doubtful && !s.isLarge(left) || beyondChance(left, doubtful) <= 0 || beyondChance(f.whole, doubtful) <= 0 {
			continue
		}
		changed[f.location] = left
		if score := beyondChance(left, doubtful) / (left.base + left.now); score > bestScore {
			best = f
			bestScore = score
		}
	}
	if best == nil {
		return nil
	}
	return s.spokesman(best, changed)
}

// spokesman chooses among the functions that explain a change about as well as
// one does: the closest to the user's code, and of those the innermost.
func (s *search) spokesman(best *function, changed map[int]difference) *function {
	target := changed[best.location]
	shared, depths, weights := map[int]float64{}, map[int]float64{}, map[int]float64{}
	for _, r := range best.rows {
		for depth, location := range r.functions {
			if _, found := changed[location]; found && r.Change == nil {
				shared[location] += (r.Now - r.Base) / (target.now - target.base)
				depths[location] += float64(depth) * (r.Now + r.Base)
				weights[location] += r.Now + r.Base
			}
		}
	}
	peers := slices.DeleteFunc(slices.Sorted(maps.Keys(shared)), func(location int) bool {
		return shared[location] < most || changed[location].relative() < most*target.relative()
	})
	return s.functions[slices.MinFunc(peers, func(a, b int) int {
		return cmp.Or(cmp.Compare(s.names.origins[b-1], s.names.origins[a-1]), cmp.Compare(depths[a]/weights[a], depths[b]/weights[b]))
	})]
}

// take makes a change of a function, and sets its rows aside.
func (s *search) take(f *function, doubtful bool) {
	change := &stack.Change{Function: s.names.frame(f.location), Base: f.whole.base, Now: f.whole.now, Doubtful: doubtful}
	callees, callers := map[int]float64{}, map[int]float64{}
	var largest float64
	for _, r := range f.rows {
		part := (r.Now - r.Base) / (change.Now - change.Base)
		if part > largest {
			largest = part
			change.Activity = r.Activity
		}
		callees[r.functions[0]] += part
		callers[s.callerOf(f.location, r)] += part
		if r.Change == nil {
			r.Change = change
			for _, location := range r.functions {
				s.functions[location].count(r, -1)
			}
		}
	}
	delete(callees, f.location)
	delete(callers, 0)
	change.Callee = s.dominant(callees)
	change.Caller = s.dominant(callers)
	s.Changes = append(s.Changes, change)
}

// callerOf returns the next function outward that is the program's, and as close to the user, or 0.
func (s *search) callerOf(location int, r *row) int {
	for _, outer := range r.functions[slices.Index(r.functions, location)+1:] {
		if s.names.origins[outer-1] >= max(s.names.origins[location-1], explain.Program) {
			return outer
		}
	}
	return 0
}

// dominant returns the function that has most of a change, or nil.
func (s *search) dominant(parts map[int]float64) *stack.Frame {
	best := 0
	for _, location := range slices.Sorted(maps.Keys(parts)) {
		if parts[location] > max(parts[best], most) {
			best = location
		}
	}
	if best == 0 {
		return nil
	}
	return s.names.frame(best)
}
