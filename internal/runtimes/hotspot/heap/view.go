package heap

import (
	"math"

	"gostack/internal/runtimes/hotspot/vmstructs"
)

// An Object is the address of a Java object in one Epoch. Null is 0.
type Object uint64

// A View is one look at a heap, and at the VM's other memory. It reads each page
// once. What cannot be read, or is not of the class that was asked for, is 0. It
// is not safe for concurrent use.
type View struct {
	*vmstructs.Memory
	heap  *Heap
	epoch Epoch
	// begunInPause is set if the collector was at work when the view was opened.
	begunInPause bool
	// moving has the references whose objects a concurrent collector may be moving.
	moving []reference
}

// A reference is what a slot was found to lead to.
type reference struct {
	slot   uint64
	object Object
}

// maxMoving bounds the references that a view checks again.
const maxMoving = 1 << 20

// Look opens a view. Its Forget releases what it has read.
func (h *Heap) Look() *View {
	v := &View{Memory: vmstructs.NewMemory(h.read), heap: h}
	// In this order, and in the reverse at the end, no pause can fall between the two.
	v.epoch = h.epoch()
	v.begunInPause = h.inPause()
	return v
}

// Epoch returns that of the objects which the view finds.
func (v *View) Epoch() Epoch { return v.epoch }

// Steady reports whether no object has moved under the view since it was opened.
func (v *View) Steady() bool {
	if v.begunInPause || len(v.moving) == maxMoving {
		return false
	}
	if len(v.moving) > 0 {
		again := &View{Memory: vmstructs.NewMemory(v.heap.read), heap: v.heap, epoch: v.epoch}
		defer again.Forget()
		for _, r := range v.moving {
			if !v.stayed(r, again) {
				return false
			}
		}
	}
	return !v.heap.inPause() && v.heap.epoch() == v.epoch
}

// stayed reports whether a later view has an object where this one found it.
func (v *View) stayed(r reference, later *View) bool {
	if v.heap.shenandoah {
		// Each of its references may be to an object that moves, and the program may have changed any.
		return later.evacuated(uint64(r.object)) == r.object && later.ClassOf(r.object) == v.ClassOf(r.object)
	}
	return later.load(r.slot, false) == r.object
}

// Concurrent reports whether the collector may move an object within an epoch.
func (v *View) Concurrent() bool { return v.heap.z != nil || v.heap.shenandoah }

// Again returns an object that an earlier view of this epoch has found, or a copy that has replaced it.
// Under ZGC it may be out of date.
func (v *View) Again(o Object) Object {
	if o == 0 {
		return 0
	}
	return v.evacuated(uint64(o))
}

// Root reads a reference that the VM keeps outside the heap.
func (v *View) Root(slot uint64) Object { return v.load(slot, false) }

// Held reads a field of the VM's that leads to an object. Older versions have
// the reference itself there, and newer ones the address of a slot with it.
func (v *View) Held(base uint64, f Holder) Object {
	if base == 0 || !f.Found {
		return 0
	}
	if f.Handle {
		return v.Root(v.Word(base + f.Offset))
	}
	return v.Root(base + f.Offset)
}

// A Holder is a field of the VM's that leads to an object.
type Holder struct {
	vmstructs.Field
	// Handle is set if it has the address of a reference, and not the reference itself.
	Handle bool
}

// AppendLocal appends the objects that a word on a thread's stack or lock stack may
// refer to. That is at most one, except under generational ZGC. It brings a stack up
// to date only when the thread runs, and a word does not show whether it has.
func (v *View) AppendLocal(objects []Object, word uint64) []Object {
	h := v.heap
	switch {
	case word%vmstructs.Word != 0:
		return objects
	case h.z != nil:
		return h.z.appendLocal(objects, v, word)
	case word-h.start >= h.size:
		return objects
	}
	return append(objects, v.evacuated(word))
}

// AppendFrozen is AppendLocal for a word of any frame, also of one in the heap. Compiled code
// may have two compressed references in it, and the collector makes frozen ones like all in the heap.
func (v *View) AppendFrozen(objects []Object, word uint64) []Object {
	h := v.heap
	before := len(objects)
	objects = v.AppendLocal(objects, word)
	switch {
	case len(objects) > before:
	case h.references != nil:
		objects = v.AppendLocal(objects, h.references.expand(word&math.MaxUint32))
		objects = v.AppendLocal(objects, h.references.expand(word>>32))
	case h.z != nil && h.z.generational():
		if object, _ := h.z.load(v, word); h.z.inHeap(uint64(object)) {
			objects = append(objects, object)
		}
	}
	return objects
}

// reference reads one that is in the heap.
func (v *View) reference(slot uint64) Object { return v.load(slot, v.heap.references != nil) }

func (v *View) load(slot uint64, narrow bool) Object {
	h := v.heap
	var word uint64
	if narrow {
		word = h.references.expand(v.Uint(slot, 4))
	} else {
		word = v.Word(slot)
	}
	if word == 0 {
		return 0
	}
	object := v.evacuated(word)
	mayMove := h.shenandoah
	if h.z != nil {
		object, mayMove = h.z.load(v, word)
	}
	if mayMove && len(v.moving) < maxMoving {
		v.moving = append(v.moving, reference{slot: slot, object: object})
	}
	return object
}

// evacuated follows the pointer that Shenandoah leaves in the header of an object that it has copied.
func (v *View) evacuated(addr uint64) Object {
	const forwarded = 3
	if !v.heap.shenandoah {
		return Object(addr)
	}
	if mark := v.Word(addr); mark&forwarded == forwarded && mark != forwarded {
		return Object(mark &^ forwarded)
	}
	return Object(addr)
}

// ClassOf returns nil for null, and for what is no object.
func (v *View) ClassOf(o Object) *Class {
	h := v.heap
	addr := uint64(o)
	switch {
	case o == 0:
		return nil
	case h.header.klassShift != 0:
		return v.Class(h.klasses.expand(v.Word(addr) >> h.header.klassShift))
	case h.klasses != nil:
		return v.Class(h.klasses.expand(v.Uint(addr+vmstructs.Word, 4)))
	}
	return v.Class(v.Word(addr + vmstructs.Word))
}
