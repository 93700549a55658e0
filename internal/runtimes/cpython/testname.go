package cpython

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// A runningTest is the object that a framework has for the test that a thread
// is in. It names the test in a fixture too, where no frame does.
type runningTest struct {
	// item is pytest's, and testCase is unittest's. At most one is set.
	item, testCase uint64
}

// findTest must be called while the thread is held. The objects outlast their frames.
func (m *memory) findTest(frames []frame) runningTest {
	for i := range slices.Backward(frames) {
		switch f := &frames[i]; {
		case f.in("_pytest/runner.py", "runtestprotocol"):
			return runningTest{item: m.self(f.addr)}
		case f.in("unittest/case.py", "run"):
			return runningTest{testCase: m.self(f.addr)}
		}
	}
	return runningTest{}
}

// testName names a test as its framework does, or returns "".
func (p *plug) testName(test runningTest) string {
	if cmp.Or(test.item, test.testCase) == 0 {
		return ""
	}
	m := p.look()
	defer m.forget()
	if test.item != 0 {
		return m.itemName(test.item)
	}
	return m.caseName(test.testCase)
}

func (m *memory) itemName(item uint64) string {
	// Newer releases of pytest keep the id in a slot.
	id, _ := m.text(cmp.Or(m.slotted(item, "_nodeid"), m.attribute(item, "_nodeid")))
	// The values of a test's parameters follow in brackets.
	id, _, _ = strings.Cut(id, "[")
	file, name, found := strings.Cut(id, "::")
	if !found {
		return ""
	}
	return path.Base(file) + "::" + name
}

func (m *memory) caseName(testCase uint64) string {
	method, found := m.text(m.attribute(testCase, "_testMethodName"))
	if !found {
		return ""
	}
	name := m.className(testCase) + "." + method
	class := m.asDict(m.pointer(m.typeOf(testCase), typeDict))
	module, found := m.text(m.lookup(class, "__module__"))
	if !found || module == "__main__" {
		return name
	}
	return module + "." + name
}
