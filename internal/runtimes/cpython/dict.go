package cpython

import (
	"iter"
	"math"
)

// A dict is the keys and values of a dict, or of an object's attributes. The zero value is empty.
type dict struct {
	keys uint64
	// values is the array of values if the keys are shared, and otherwise 0.
	values uint64
}

// asDict returns the empty dict for an object that is none.
func (m *memory) asDict(object uint64) dict {
	if !m.has(object, dictFlag) {
		return dict{}
	}
	d := dict{keys: m.pointer(object, dictKeys)}
	if values := m.pointer(object, dictValues); values != 0 {
		d.values = values + m.size(valuesItems)
	}
	return d
}

// entries iterates over the keys and values of a dict.
func (m *memory) entries(d dict) iter.Seq2[uint64, uint64] {
	return func(yield func(key, value uint64) bool) {
		array, stride := m.entryArray(d.keys)
		for i := range m.fitting(array, m.pointer(d.keys, keysCount), stride) {
			// An entry ends with its key and its value.
			key := m.slot(array, (i+1)*stride-2)
			value := m.slot(array, (i+1)*stride-1)
			if d.values != 0 {
				value = m.slot(d.values, i)
			}
			if key != 0 && value != 0 && !yield(key, value) {
				return
			}
		}
	}
}

// entryArray returns where the entries of some keys are, and how many words
// each has. They follow the hash table, whose items are as narrow as can be.
func (m *memory) entryArray(keys uint64) (array, stride uint64) {
	indices := keys + m.size(keysIndices)
	if m.minor >= 11 {
		array = indices + 1<<m.member(keys, keysSize, 1)
		const general = 0
		if m.tiny(keys, keysKind) == general {
			return array, 3
		}
		// A str has its own hash.
		return array, 2
	}
	size := m.pointer(keys, keysSize)
	switch {
	case size <= math.MaxUint8:
		return indices + size, 3
	case size <= math.MaxUint16:
		return indices + 2*size, 3
	}
	return indices + 4*size, 3
}

// lookup returns the value of an ASCII key, or 0.
func (m *memory) lookup(d dict, name string) uint64 {
	for key, value := range m.entries(d) {
		if m.isText(key, name) {
			return value
		}
	}
	return 0
}

// attribute returns an attribute of an object or a module, or 0. It does not look in the object's class.
func (m *memory) attribute(object uint64, name string) uint64 {
	return m.lookup(m.attributes(object), name)
}

// slotted returns an attribute that the object's class lists in __slots__, or 0.
func (m *memory) slotted(object uint64, name string) uint64 {
	for base := range m.bases(m.typeOf(object)) {
		descriptor := m.lookup(m.asDict(m.pointer(base, typeDict)), name)
		if m.className(descriptor) == "member_descriptor" {
			return m.wordAt(object + m.pointer(m.pointer(descriptor, slotDefinition), slotOffset))
		}
	}
	return 0
}

func (m *memory) attributes(object uint64) dict {
	if m.is(object, m.types.module) {
		return m.asDict(m.pointer(object, moduleDict))
	}
	kind := m.typeOf(object)
	if m.minor >= 11 && m.has(object, managedDictFlag) {
		return m.managedAttributes(object, kind)
	}
	// A negative offset counts from the end of an object of variable size, which nothing that we read is.
	offset := m.pointer(kind, typeDictOffset)
	if offset == 0 || offset > math.MaxInt16 {
		return dict{}
	}
	return m.asDict(m.wordAt(object + offset))
}

// managedAttributes reads an object that has no dict until one is asked for.
// Until then its class has the keys, and each version keeps the values elsewhere.
func (m *memory) managedAttributes(object, kind uint64) dict {
	own := m.pointer(object, objectManagedDict)
	var values uint64
	switch {
	case m.minor == 12 && own&1 != 0:
		values = own + 1
	case own != 0:
		return m.asDict(own)
	case m.minor == 11:
		values = m.wordAt(object + m.size(objectManagedDict) - m.word)
	case m.minor >= 13 && m.has(object, inlineValuesFlag):
		values = object + m.pointer(kind, typeBasicSize)
	}
	if values == 0 {
		return dict{}
	}
	return dict{keys: m.pointer(kind, typeSharedKeys), values: values + m.size(valuesItems)}
}

// module returns a module that an interpreter has imported, or 0.
func (m *memory) module(interp uint64, name string) uint64 {
	return m.lookup(m.asDict(m.pointer(interp, interpModules)), name)
}
