package output

import (
	"cmp"
	"iter"
	"path"
	"strconv"

	"gostack/stack"
)

// frameName is a frame's name in the formats that add frames up. Those have
// nowhere else to put a mark, and must not add a guess to what is certain.
func frameName(f *stack.Frame) string {
	if guessed(f) {
		return unmarkedName(f) + " [guessed]"
	}
	return unmarkedName(f)
}

func unmarkedName(f *stack.Frame) string {
	switch {
	case f.FoundBy == stack.ByKernel:
		return f.Function + "_[k]" // as flame graph tools expect
	case f.Function == stack.Anonymous && f.File != "":
		return f.Function + " " + path.Base(f.File) + ":" + strconv.Itoa(f.StartLine)
	case f.Function != "":
		return f.Function
	case f.Module != "":
		return path.Base(f.Module) + "+" + cmp.Or(f.FunctionOffset, f.Offset).String()
	}
	return f.PC.String()
}

// endName stands for the missing outer frames of a stack, or is "" if it is whole.
func endName(end stack.End) string {
	switch end {
	case stack.Complete:
		return ""
	case stack.NotCaptured:
		return "[not captured]"
	default:
		return "[incomplete: " + string(end) + "]"
	}
}

// A callTree holds stacks by their names alone, and shares their outer parts.
// Node 0 is the root, and a node comes after its parent.
type callTree struct {
	profile *stack.Profile
	names   []string
	nodes   []callNode
	byName  map[string]int32
	byNode  map[callNode]int32
	// ofLocation has the names of each location, outermost first, and ofStack
	// the node of each stack under a root.
	ofLocation [][]int32
	ofStack    map[[2]int]int32
}

type callNode struct{ parent, name int32 }

func newCallTree(p *stack.Profile) *callTree {
	t := &callTree{
		profile: p, names: []string{"all"}, nodes: []callNode{{}}, byName: map[string]int32{}, byNode: map[callNode]int32{},
		ofLocation: make([][]int32, len(p.Locations)), ofStack: map[[2]int]int32{},
	}
	for i, location := range p.Locations {
		for j := len(location.Frames) - 1; j >= 0; j-- {
			t.ofLocation[i] = append(t.ofLocation[i], t.name(frameName(&location.Frames[j])))
		}
	}
	return t
}

func (t *callTree) name(text string) int32 {
	id, known := t.byName[text]
	if !known {
		id = int32(len(t.names))
		t.byName[text] = id
		t.names = append(t.names, Escape(cmp.Or(text, "??")))
	}
	return id
}

func (t *callTree) child(parent, name int32) int32 {
	node := callNode{parent, name}
	id, known := t.byNode[node]
	if !known {
		id = int32(len(t.nodes))
		t.byNode[node] = id
		t.nodes = append(t.nodes, node)
	}
	return id
}

// add returns the node of a stack's innermost frame, below some node.
func (t *callTree) add(root int32, id int) int32 {
	node, known := t.ofStack[[2]int{int(root), id}]
	if known {
		return node
	}
	s := &t.profile.Stacks[id-1]
	node = root
	if s.End != stack.Complete {
		node = t.child(node, t.name(endName(s.End)))
	}
	for i := len(s.Locations) - 1; i >= 0; i-- {
		for _, name := range t.ofLocation[s.Locations[i]-1] {
			node = t.child(node, name)
		}
	}
	t.ofStack[[2]int{int(root), id}] = node
	return node
}

// addTotal adds a total's stack below its tags, its process and its labels.
func (t *callTree) addTotal(total *stack.Total) int32 { return t.addTotalUnder(0, total) }

func (t *callTree) addTotalUnder(node int32, total *stack.Total) int32 {
	thread := t.profile.Threads[total.Thread-1]
	// Folded stacks have no other place for their unit.
	if event := t.profile.Event; event != "" {
		node = t.child(node, t.name("["+event+" events]"))
	}
	if tags := thread.Of.Source.Tags; len(tags) > 0 {
		node = t.child(node, t.name(pairs(tags)))
	}
	// Folded stacks have all of this among their frames.
	if thread.Of.Source.Mode == stack.Folded {
		return t.add(node, total.Stack)
	}
	node = t.child(node, t.name(thread.Of.Name))
	if thread.Goroutines {
		node = t.child(node, t.name("["+thread.Name+"]"))
	} else if total.InGoroutine {
		node = t.child(node, t.name("[goroutines]"))
	}
	if len(total.Labels) > 0 {
		node = t.child(node, t.name(pairs(total.Labels)))
	}
	return t.add(node, total.Stack)
}

// outward yields the names from a node to the root.
func (t *callTree) outward(node int32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for n := node; n != 0 && yield(t.nodes[n].name); {
			n = t.nodes[n].parent
		}
	}
}
