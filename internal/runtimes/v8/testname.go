package v8

import (
	"slices"

	"gostack/internal/target/trace"
)

// longestTestName bounds what is shown of a test's name.
const longestTestName = 200

// noteTest takes the name of a test from a frame of node:test's Test.run, whose
// receiver is the test. calls are the frame's own. Of nested tests, the innermost counts.
func (r *reading) noteTest(f frame, calls []trace.Call) {
	if r.profiling || r.test != "" || len(calls) == 0 {
		return
	}
	outermost := calls[len(calls)-1]
	if outermost.Function != "run" || outermost.File != "node:internal/test_runner/test" {
		return
	}
	receiver, _ := r.stack.Word(f.FP + frameReceiver)
	r.test = r.heap.text(r.heap.property(r.heap.object(receiver), "name"), longestTestName)
}

// Where an object's properties are, and how its map and the descriptors in that describe them.
const (
	objectProperties = 8

	mapSize, mapFirstInObject = 8, 9
	mapBits, mapDescriptors   = 16, 40
	ownCountShift, countMask  = 10, 1<<10 - 1
	dictionaryBit             = 1 << 21

	descriptorWords = 3
	notInField      = 32
	fieldIndexShift = 19

	maxDictionaryWords = 4096
)

// property returns an object's own property of some name, or no object.
func (h *heap) property(o object, name string) object {
	shape := h.follow(o, 0)
	if !shape.exists() {
		return object{}
	}
	isName := func(key uint64) bool { return h.text(h.object(key), len(name)+1) == name }
	properties := h.follow(o, objectProperties)
	bits := h.unsigned(shape.addr+mapBits, 4)
	if bits&dictionaryBit != 0 {
		return h.inDictionary(properties, isName)
	}
	descriptors := h.follow(shape, mapDescriptors)
	for i := range bits >> ownCountShift & countMask {
		at := h.descriptorsHeader + i*descriptorWords*word
		details := uint64(h.integer(descriptors, at+word))
		if details&notInField != 0 || !isName(h.field(descriptors, at)) {
			continue
		}
		index := details >> fieldIndexShift & countMask
		first := h.unsigned(shape.addr+mapFirstInObject, 1)
		inObject := h.unsigned(shape.addr+mapSize, 1) - first
		if index < inObject {
			return h.follow(o, (first+index)*word)
		}
		return h.follow(properties, arrayData+(index-inObject)*word)
	}
	return object{}
}

// inDictionary searches a hash table, whose entries are a key, a value and a Smi.
func (h *heap) inDictionary(table object, isName func(key uint64) bool) object {
	var words []uint64
	for i := range uint64(min(max(h.integer(table, arrayLength), 0), maxDictionaryWords)) {
		words = append(words, h.element(table, i))
	}
	// What is left over by whole entries is the header.
	const entryWords = 3
	for entry := range slices.Chunk(words[len(words)%entryWords:], entryWords) {
		if isName(entry[0]) {
			return h.object(entry[1])
		}
	}
	return object{}
}
