package snapshot

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gostack/stack"
)

// groups collects goroutines by what they have in common.
type groups struct {
	// apart keeps every goroutine in a group of its own.
	apart  bool
	uptime time.Duration
	byKey  map[groupKey]*group
	all    []*group
}

type groupKey struct {
	state, note    string
	locked         bool
	trace, creator *Trace
}

type group struct {
	stack.Goroutine
	groupKey
	labels map[string]*stack.LabelSet
}

func (gs *groups) add(g Goroutine) {
	key := groupKey{g.State, g.Note, g.Locked, g.Trace, g.Creator}
	into := gs.byKey[key]
	if into == nil {
		into = &group{Goroutine: stack.Goroutine{State: g.State, Note: g.Note, Locked: g.Locked, TID: g.TID, End: g.Trace.End}, groupKey: key}
		if gs.all = append(gs.all, into); !gs.apart {
			gs.byKey[key] = into
		}
	} else {
		into.TID = 0
	}
	into.IDs = append(into.IDs, g.ID)
	if waited := int64((gs.uptime - g.waitSince) / time.Second); g.waitSince > 0 && waited > 0 {
		into.MinWaitS, into.MaxWaitS = min(cmp.Or(into.MinWaitS, waited), waited), max(into.MaxWaitS, waited)
	}
	if len(g.Labels) > 0 {
		if into.labels == nil {
			into.labels = map[string]*stack.LabelSet{}
		}
		name := fmt.Sprintf("%q", g.Labels)
		if into.labels[name] == nil {
			into.labels[name] = &stack.LabelSet{Labels: g.Labels}
		}
		into.labels[name].IDs = append(into.labels[name].IDs, g.ID)
	}
}

// finish names the groups and sorts them: the program's own first, and the
// most frequent first among those.
func (gs *groups) finish(s *Session) (result []*stack.Goroutine, traces []*Trace) {
	named := map[*Trace][]stack.Frame{}
	frames := func(trace *Trace) []stack.Frame {
		if named[trace] == nil {
			named[trace], traces = s.GoroutineFrames(trace), append(traces, trace)
		}
		return named[trace]
	}
	result = make([]*stack.Goroutine, len(gs.all))
	for i, g := range gs.all {
		g := *g // a reading that is past its deadline may still add to the original
		g.IDs = slices.Sorted(slices.Values(g.IDs))
		if g.Frames = frames(g.trace); g.creator != nil {
			g.CreatedBy = &frames(g.creator)[0]
		}
		g.Runtime = OfRuntime(g.Frames, g.CreatedBy)
		g.splitLabels()
		result[i] = &g.Goroutine
	}
	last := func(g *stack.Goroutine) int {
		if g.Runtime {
			return 1
		}
		return 0
	}
	slices.SortFunc(result, func(a, b *stack.Goroutine) int {
		return cmp.Or(last(a)-last(b), len(b.IDs)-len(a.IDs), cmp.Compare(a.IDs[0], b.IDs[0]))
	})
	return result, traces
}

// OfRuntime reports whether the runtime started a goroutine and it runs none
// of the program's code, as it does in a finalizer.
func OfRuntime(frames []stack.Frame, creator *stack.Frame) bool {
	foreign := func(f stack.Frame) bool {
		return !strings.HasPrefix(f.Function, "runtime.") && !strings.HasPrefix(f.Function, "internal/") && !strings.HasPrefix(f.Function, "unique.")
	}
	return creator != nil && !foreign(*creator) && !slices.ContainsFunc(frames, foreign)
}

// splitLabels separates the labels that all have from those that only some have.
func (g *group) splitLabels() {
	labelled := 0
	for _, set := range g.labels {
		if labelled == 0 {
			g.Labels = maps.Clone(set.Labels)
		}
		labelled += len(set.IDs)
		maps.DeleteFunc(g.Labels, func(key, value string) bool {
			other, has := set.Labels[key]
			return !has || other != value
		})
	}
	if labelled < len(g.IDs) {
		g.Labels = nil
	}
	for _, set := range g.labels {
		own := maps.Clone(set.Labels)
		maps.DeleteFunc(own, func(key, _ string) bool { _, common := g.Labels[key]; return common })
		if len(own) > 0 {
			g.MoreLabels = append(g.MoreLabels, stack.LabelSet{IDs: slices.Sorted(slices.Values(set.IDs)), Labels: own})
		}
	}
	slices.SortFunc(g.MoreLabels, func(a, b stack.LabelSet) int {
		return cmp.Or(len(b.IDs)-len(a.IDs), cmp.Compare(a.IDs[0], b.IDs[0]))
	})
}
