package output

import (
	"bufio"
	"io"
	"slices"
	"strconv"
	"strings"

	"gostack/stack"
)

// Folded writes one line for each distinct stack: its names from the outermost
// on, with semicolons between them, and then its count of samples.
func Folded(w io.Writer, p *stack.Profile) error {
	tree, counts := newCallTree(p), map[int32]int64{}
	for i := range p.Totals {
		total := &p.Totals[i]
		var root int32
		// Folded stacks have no other place for the reason.
		if source := p.Threads[total.Thread-1].Of.Source; source.Incident != nil {
			root = tree.child(0, tree.name("["+strings.ReplaceAll(Reason(source.Incident), ";", ",")+"]"))
		}
		counts[tree.addTotalUnder(root, total)] += total.Count
	}
	names := make([]string, len(tree.names))
	for i, name := range tree.names {
		names[i] = foldedName(name)
	}
	// Children in order of name give the lines in order, without holding them.
	children := make([][]int32, len(tree.nodes))
	for id, node := range tree.nodes[1:] {
		children[node.parent] = append(children[node.parent], int32(id+1))
	}
	type step struct {
		node   int32
		prefix int
	}
	out := bufio.NewWriterSize(w, 64<<10)
	var line []byte
	for todo := []step{{}}; len(todo) > 0; {
		at := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		line = line[:at.prefix]
		if at.node != 0 {
			line = append(line, names[tree.nodes[at.node].name]...)
			if count := counts[at.node]; count > 0 {
				if err := write(out, append(strconv.AppendInt(append(line, ' '), count, 10), '\n')); err != nil {
					return err
				}
			}
			line = append(line, ';')
		}
		slices.SortFunc(children[at.node], func(a, b int32) int { return strings.Compare(names[tree.nodes[b].name], names[tree.nodes[a].name]) })
		for _, child := range children[at.node] {
			todo = append(todo, step{child, len(line)})
		}
	}
	return out.Flush()
}

func foldedName(name string) string { return strings.ReplaceAll(name, ";", `\x3b`) }
