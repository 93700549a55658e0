package compare

import (
	"cmp"
	"encoding/binary"
	"path"
	"slices"
	"strings"

	"gostack/internal/explain"
	"gostack/stack"
)

// noName stands for any run of functions that cannot be matched.
const noName = "[no name]"

// names reduces the stacks of both sides to what two builds have in common: the
// names of their functions, without addresses, lines, processes, tags or labels.
type names struct {
	sides    [2]*stack.Profile
	readings [2]*explain.Reading
	named    stack.Profile
	// origins has that of each location of named.
	origins   []explain.Origin
	unmatched []string

	// shared has the name of each file that is not known to differ between the sides, by identity.
	shared    map[string]string
	locations map[functionKey]int
	stacks    map[string]int
	// ofLocation and ofStack turn a side's ids into ours.
	ofLocation [2][][]int
	ofStack    [2]map[int]int
	// headings has the outer frames of a side's folded stacks that are no functions.
	headings [2]map[int]bool
}

type functionKey struct {
	name            string
	kernel, guessed bool
}

func newNames(sides [2]*stack.Profile, readings [2]*explain.Reading) *names {
	n := &names{
		sides: sides, readings: readings, shared: sharedModules(sides),
		locations: map[functionKey]int{}, stacks: map[string]int{}, ofStack: [2]map[int]int{{}, {}},
	}
	for _, side := range []int{now, base} {
		for i := range sides[side].Locations {
			n.ofLocation[side] = append(n.ofLocation[side], n.functionsAt(side, &sides[side].Locations[i]))
		}
	}
	for side, p := range sides {
		if p.Sources[0].Mode == stack.Folded {
			n.headings[side] = n.headingsOf(side)
		}
	}
	return n
}

func identity(m *stack.Module) string { return cmp.Or(m.BuildID, m.Path) }

func sharedModules(sides [2]*stack.Profile) map[string]string {
	shared := map[string]string{}
	for side, p := range sides {
		other := sides[1-side]
		for _, m := range p.Modules {
			same := func(o stack.Object) bool { return identity(&o.Module) == identity(&m.Module) }
			// Folded stacks name no builds.
			if other.Sources[0].Mode == stack.Folded || slices.ContainsFunc(other.Modules, same) {
				shared[identity(&m.Module)] = path.Base(m.Path)
			}
		}
	}
	return shared
}

// functionsAt returns our location for each frame at one of a side's.
func (n *names) functionsAt(side int, l *stack.Location) (ids []int) {
	for i := range l.Frames {
		f := &l.Frames[i]
		key := functionKey{name: nameOf(f), kernel: f.FoundBy == stack.ByKernel, guessed: f.Guessed}
		origin := n.readings[side].Origin(f)
		if key.name == "" {
			key.name = n.standIn(side, l, f)
			origin = explain.Runtime
		}
		id := n.location(key, f)
		n.origins[id-1] = max(n.origins[id-1], origin)
		ids = append(ids, id)
	}
	return ids
}

// nameOf tells anonymous functions apart by their files. Their lines, which
// folded stacks have in the name, may differ between two builds.
func nameOf(f *stack.Frame) string {
	switch {
	case f.Function == stack.Anonymous && f.File != "":
		return f.Function + " " + path.Base(f.File)
	case strings.HasPrefix(f.Function, stack.Anonymous+" "):
		return strings.TrimSuffix(strings.TrimRight(f.Function, "0123456789"), ":")
	}
	return f.Function
}

// standIn names a function by its offset, which means the same only in the same build.
func (n *names) standIn(side int, l *stack.Location, f *stack.Frame) string {
	if l.Module == 0 {
		return noName
	}
	m := &n.sides[side].Modules[l.Module-1].Module
	if name, same := n.shared[identity(m)]; same {
		return name + "+" + cmp.Or(f.FunctionOffset, f.Offset).String()
	}
	if !slices.Contains(n.unmatched, m.Path) {
		n.unmatched = append(n.unmatched, m.Path)
	}
	return noName
}

func (n *names) location(key functionKey, example *stack.Frame) int {
	if n.locations[key] == 0 {
		frame := stack.Frame{Function: key.name, File: example.File, Language: example.Language, Guessed: key.guessed}
		if key.kernel {
			frame.FoundBy = stack.ByKernel
		}
		n.locations[key] = len(n.locations) + 1
		n.named.Locations = append(n.named.Locations, stack.Location{ID: len(n.locations), Frames: []stack.Frame{frame}})
		n.origins = append(n.origins, explain.Runtime)
	}
	return n.locations[key]
}

func (n *names) frame(location int) *stack.Frame { return &n.named.Locations[location-1].Frames[0] }

// functions returns our locations for a side's stack, innermost first, without its headings.
func (n *names) functions(side, id int) (ids []int) {
	for _, location := range n.sides[side].Stacks[id-1].Locations {
		for _, function := range n.ofLocation[side][location-1] {
			if repeats := len(ids) > 0 && ids[len(ids)-1] == function; !repeats || n.frame(function).Function != noName {
				ids = append(ids, function)
			}
		}
	}
	for len(ids) > 1 && n.headings[side][ids[len(ids)-1]] {
		ids = ids[:len(ids)-1]
	}
	return ids
}

// headingsOf finds what folded stacks have before their functions: marks in
// brackets, tags, labels, and the name of the process. That name is known from
// the other side's processes, or by heading every stack of this side alone.
func (n *names) headingsOf(side int) map[int]bool {
	other := n.sides[1-side]
	isProcess := func(name string) bool {
		return slices.ContainsFunc(other.Threads, func(t *stack.Sampled) bool { return t.Of.Name == name })
	}
	headings := map[int]bool{}
	for _, ids := range n.ofLocation[side] {
		name := n.frame(ids[0]).Function
		isPairs := strings.Contains(name, "=") && !strings.Contains(name, "operator")
		headings[ids[0]] = strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") || isPairs || isProcess(name)
	}
	n.headings[side] = headings
	roots := map[int]bool{}
	for _, total := range n.sides[side].Totals {
		if ids := n.functions(side, total.Stack); len(ids) > 0 {
			roots[ids[len(ids)-1]] = true
		}
	}
	for root := range roots {
		onOtherSide := slices.ContainsFunc(n.ofLocation[1-side], func(ids []int) bool { return slices.Contains(ids, root) })
		headings[root] = headings[root] || len(roots) == 1 && !onOtherSide
	}
	return headings
}

// stackOf returns our id for a side's stack.
func (n *names) stackOf(side, id int) int {
	if known := n.ofStack[side][id]; known != 0 {
		return known
	}
	ids := n.functions(side, id)
	if len(ids) == 0 {
		ids = []int{n.location(functionKey{name: "[not captured]"}, &stack.Frame{})}
	}
	var key []byte
	for _, location := range ids {
		key = binary.AppendUvarint(key, uint64(location))
	}
	if n.stacks[string(key)] == 0 {
		n.stacks[string(key)] = len(n.stacks) + 1
		n.named.Stacks = append(n.named.Stacks, stack.Path{ID: len(n.stacks), Locations: ids, End: stack.Complete})
	}
	n.ofStack[side][id] = n.stacks[string(key)]
	return n.stacks[string(key)]
}

// functionsOf returns the locations of one of our stacks, each once.
func (n *names) functionsOf(id int) (once []int) {
	seen := map[int]bool{}
	for _, location := range n.named.Stacks[id-1].Locations {
		if !seen[location] {
			seen[location] = true
			once = append(once, location)
		}
	}
	return once
}
