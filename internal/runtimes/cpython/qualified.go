package cpython

import "strings"

// qualify returns the qualified name of a frame's code, or else its plain name.
// Before 3.11 only generators and functions have that, and a frame does not
// point to its function.
func (m *memory) qualify(frame, code uint64, name string) string {
	qualified, _ := m.text(m.qualifiedName(frame, code, name))
	// A decorator renames its wrapper after the function inside it.
	if !strings.HasSuffix(qualified, "."+name) {
		return name
	}
	return qualified
}

func (m *memory) qualifiedName(frame, code uint64, name string) uint64 {
	if generator := m.pointer(frame, frameGenerator); generator != 0 {
		return m.pointer(generator, generatorName)
	}
	// A caller in Python has the function on its value stack, and often among
	// its variables if it has handed the function to C.
	for _, object := range m.slots(m.pointer(frame, framePrevious)) {
		if function := m.functionWith(object, code); function != 0 {
			return m.pointer(function, functionName)
		}
	}
	// A method that C has called is in a class of its first argument.
	self := m.pointer(frame, frameLocals)
	if m.has(self, typeFlag) {
		return m.methodName(self, code, name)
	}
	return m.methodName(m.typeOf(self), code, name)
}

// methodName returns the qualified name of the method of a class that has some code, or 0.
func (m *memory) methodName(class, code uint64, name string) uint64 {
	for base := range m.bases(class) {
		if m.pointer(base, typeFlags)&heapTypeFlag == 0 {
			break
		}
		member := m.lookup(m.asDict(m.pointer(base, typeDict)), name)
		// A property, a class method and a static method each start with their function.
		for _, object := range [...]uint64{member, m.pointer(member, objectSize)} {
			if function := m.functionWith(object, code); function != 0 {
				return m.pointer(function, functionName)
			}
		}
	}
	return 0
}

// functionWith returns the function that an object is or binds, if that has some code, or else 0.
func (m *memory) functionWith(object, code uint64) uint64 {
	if m.is(object, m.types.method) {
		object = m.pointer(object, methodFunction)
	}
	if m.is(object, m.types.function) && m.pointer(object, functionCode) == code {
		return object
	}
	return 0
}
