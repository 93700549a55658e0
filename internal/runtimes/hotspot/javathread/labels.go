package javathread

import (
	"encoding/binary"
	"iter"
	"strings"

	"gostack/internal/runtimes/hotspot/heap"
	"gostack/internal/runtimes/hotspot/vmstructs"
	"gostack/stack"
)

const (
	// localsSize is enough of a stack to get past the JDK's frames of a wait, to the first few of the program's.
	localsSize = 1536
	// nearClasses is how many classes of a stack are searched for a static field,
	// and usedClasses how many of those that the innermost one uses.
	nearClasses, usedClasses = 6, 64
	// maxLabels bounds what is kept of one epoch.
	maxLabels = 1 << 14
)

// A label is how a program knows the object of a wait.
type label struct {
	// variable is a field, such as "Bank.ledger".
	variable string
	// whole is the class of which the object is an inner part, as a condition is of a queue.
	whole string
}

// labels finds the fields that have the objects of waits. Each is looked for once in an epoch.
type labels struct {
	// view is shared, since the fields that have locks do not change.
	view     *heap.View
	epoch    heap.Epoch
	byObject map[heap.Object]label
	// byHolder has what the fields of an object lead to. A class's mirror stands for its static fields.
	byHolder map[heap.Object]map[heap.Object]label
}

// rest releases the memory that has been read.
func (l *labels) rest() {
	if l.view != nil {
		l.view.Forget()
		l.view = nil
	}
}

// name gives the object of a wait the name of a field that has it, if one is
// near. It returns false if it found none because objects have moved.
func (r *Reader) name(resource *stack.Resource, w *waiter) bool {
	if w.object == 0 || resource.Address != stack.Address(w.object) || resource.Kind == stack.WaitExit {
		return true
	}
	l := &r.labels
	if l.byObject == nil || l.epoch != w.epoch || len(l.byObject)+len(l.byHolder) > maxLabels {
		l.rest()
		*l = labels{epoch: w.epoch, byObject: map[heap.Object]label{}, byHolder: map[heap.Object]map[heap.Object]label{}}
	}
	found, known := l.byObject[w.object]
	if !known {
		// Within an epoch, a concurrent collector may have moved what the indexes have.
		if l.view == nil || l.view.Concurrent() {
			l.rest()
			clear(l.byHolder)
			l.view = r.heap.Look()
		}
		found = l.search(w)
		if l.view.Epoch() != w.epoch || !l.view.Steady() {
			l.byObject = nil
			return false
		}
		l.byObject[w.object] = found
	}
	resource.Variable = found.variable
	if found.whole != "" && w.status.has(parked) {
		resource.Type = found.whole
	}
	return true
}

func (l *labels) search(w *waiter) label {
	v := l.view
	if class := v.Mirrored(w.object); class != nil {
		return label{variable: class.SimpleName() + ".class"}
	}
	for _, class := range l.classesNear(w.frames) {
		if found, ok := l.index(v.Mirror(class), class, v.Statics(class))[w.object]; ok {
			return found
		}
	}
	var best label
	for o := range objectsIn(v, w.locals(v)) {
		class := v.ClassOf(o)
		if !isJDK(class.Name) {
			if found, ok := l.index(o, class, v.Members(o))[w.object]; ok {
				return found
			}
		}
		for part := range l.partsOf(o) {
			if part == w.object && best.whole == "" {
				best.whole = outerName(class)
			}
		}
	}
	return best
}

// classesNear returns the classes of a stack's innermost frames that are not the JDK's, and those that the first uses.
func (l *labels) classesNear(frames []Frame) []*heap.Class {
	var near []*heap.Class
	for i := 0; i < len(frames) && len(near) < nearClasses; i++ {
		repeated := i > 0 && frames[i].Klass == frames[i-1].Klass
		if isJDK(frames[i].Class) || repeated {
			continue
		}
		if class := l.view.Class(frames[i].Klass); class != nil {
			near = append(near, class)
		}
	}
	if len(near) == 0 {
		return nil
	}
	for _, class := range l.view.Used(near[0], usedClasses) {
		if !isJDK(class.Name) {
			near = append(near, class)
		}
	}
	return near
}

// index returns the label of each value of some fields, and of its parts.
func (l *labels) index(holder heap.Object, class *heap.Class, fields iter.Seq2[string, heap.Object]) map[heap.Object]label {
	if index, known := l.byHolder[holder]; known {
		return index
	}
	index := map[heap.Object]label{}
	for name, value := range fields {
		// The compiler's own fields, such as this$0, would tell a reader nothing.
		if strings.Contains(name, "$") || strings.Contains(class.Name, "$$Lambda") {
			continue
		}
		variable := class.SimpleName() + "." + name
		index[value] = label{variable: variable}
		for part := range l.partsOf(value) {
			if _, named := index[part]; !named {
				index[part] = label{variable: variable, whole: outerName(l.view.ClassOf(value))}
			}
		}
	}
	l.byHolder[holder] = index
	return index
}

// partsOf yields the inner objects that threads are parked for, of an object of java.util.concurrent.
func (l *labels) partsOf(whole heap.Object) iter.Seq[heap.Object] {
	return func(yield func(heap.Object) bool) {
		class := l.view.ClassOf(whole)
		if class == nil || !strings.HasPrefix(class.Name, concurrent) || isPart(class) {
			return
		}
		for _, part := range l.view.Members(whole) {
			inner := l.view.ClassOf(part)
			if inner != nil && strings.HasPrefix(inner.Name, concurrent) && strings.Contains(inner.Name, "$") && !yield(part) {
				return
			}
		}
	}
}

// isPart reports whether a class of java.util.concurrent leads to inner objects only because it is one itself.
func isPart(class *heap.Class) bool {
	return strings.HasSuffix(class.Name, "Node") || strings.HasSuffix(class.Name, "$ConditionObject")
}

// outerName returns "ReentrantReadWriteLock" for its WriteLock.
func outerName(class *heap.Class) string {
	name, _, _ := strings.Cut(class.SimpleName(), "$")
	return name
}

// objectsIn yields the first few objects that a piece of a stack may refer to.
// Some are left over from earlier calls, so each must be checked against the wait.
func objectsIn(v *heap.View, locals []byte) iter.Seq[heap.Object] {
	const most = 48
	return func(yield func(heap.Object) bool) {
		seen := map[heap.Object]bool{0: true}
		var candidates []heap.Object
		for ; len(locals) >= vmstructs.Word && len(seen) <= most; locals = locals[vmstructs.Word:] {
			candidates = v.AppendFrozen(candidates[:0], binary.LittleEndian.Uint64(locals))
			for _, o := range candidates {
				if seen[o] || v.ClassOf(o) == nil {
					continue
				}
				seen[o] = true
				if !yield(o) {
					return
				}
			}
		}
	}
}
