package cpython

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"gostack/internal/format/decode"
)

// An asyncio is what is known of that package in one interpreter.
type asyncio struct {
	// tasks is the module asyncio.tasks, or 0.
	tasks uint64
	// modules and count say how sys.modules was when it was last searched.
	modules dict
	count   uint64
	// coroutineAt is where a task that is written in C has its coroutine, or 0
	// until that is known. What it waits for is just before, and its name just after.
	coroutineAt uint64
	// lists is nil until the module's own table has been read.
	lists *taskLists
}

// taskLists says where the lists of tasks are, from 3.14.
type taskLists struct{ link, inInterpreter, inThread uint64 }

// asyncioOf returns nil if an interpreter has not imported the package.
func (p *plug) asyncioOf(m *memory, interp uint64) *asyncio {
	a := p.asyncios[interp]
	if a == nil {
		a = &asyncio{}
		p.asyncios[interp] = a
	}
	modules := m.asDict(m.pointer(interp, interpModules))
	if count := m.pointer(modules.keys, keysCount); modules != a.modules || count != a.count {
		a.modules = modules
		a.count = count
		a.tasks = m.lookup(modules, "asyncio.tasks")
	}
	if a.tasks == 0 {
		return nil
	}
	return a
}

// maxTasks bounds the tasks of one interpreter.
const maxTasks = 1 << 20

// findTasks returns the task objects of an interpreter, some of which may be
// done. The collector's lists would give them too, but take seconds in a large heap.
func (p *plug) findTasks(m *memory, a *asyncio, interp uint64) ([]uint64, error) {
	var found []uint64
	for _, name := range []string{"_all_tasks", "_scheduled_tasks"} {
		for reference := range m.items(m.attribute(m.attribute(a.tasks, name), "data")) {
			found = append(found, m.pointer(reference, weakTarget))
		}
	}
	found = slices.AppendSeq(found, m.items(m.attribute(a.tasks, "_eager_tasks")))
	if m.minor < 14 {
		return found, nil
	}
	accelerator := m.module(interp, "_asyncio")
	if accelerator == 0 {
		return found, nil
	}
	if a.lists == nil && !p.readTaskLayout(m, a, accelerator) {
		return found, errors.New("its asyncio tasks are not shown: the table of offsets in the module _asyncio cannot be read")
	}
	heads := []uint64{interp + a.lists.inInterpreter}
	for _, state := range p.census.Load().states {
		if state.interp == interp && m.stands(state) {
			heads = append(heads, state.addr+a.lists.inThread)
		}
	}
	for _, head := range heads {
		links, whole := m.ring(head)
		for _, link := range links {
			found = append(found, link-a.lists.link)
		}
		if !whole {
			return found, errTasksChanged
		}
	}
	return found, nil
}

var errTasksChanged = errors.New("some of its asyncio tasks may be missing: their list is broken, or kept changing")

// ring returns the links of a circular list, each of which points to the next and then to the previous.
func (m *memory) ring(head uint64) (links []uint64, whole bool) {
	previous := head
	for link := m.wordAt(head); link != head; link = m.wordAt(link) {
		if m.slot(link, 1) != previous || len(links) == maxTasks {
			return links, false
		}
		links = append(links, link)
		previous = link
	}
	return links, true
}

// The places in the table of _asyncio, which is an array of 64-bit numbers.
const (
	taskSizeEntry        = 0
	taskNameEntry        = 1
	taskCoroutineEntry   = 5
	taskLinkEntry        = 6
	interpreterListEntry = 8
	threadListEntry      = 12
)

// readTaskLayout reads the table that _asyncio has from 3.14, and reports whether it is sound.
func (p *plug) readTaskLayout(m *memory, a *asyncio, accelerator uint64) bool {
	// The module's file is the one that has the code of its functions.
	function := m.slot(m.pointer(m.attribute(accelerator, "get_running_loop"), builtinDefinition), 1)
	space := p.process.Space()
	if space.At(function) == nil {
		p.process.Refresh()
	}
	home := space.At(function)
	if home == nil || home.File == nil {
		return false
	}
	section := home.File.Section(".AsyncioDebug")
	if section == nil {
		return false
	}
	entries := m.pages.Bytes(section.Addr+home.Bias, 8*(threadListEntry+1))
	entry := func(i uint64) uint64 { return decode.Uint(entries, 8*i, 8) }
	size := m.pointer(m.attribute(accelerator, "Task"), typeBasicSize)
	if entry(taskSizeEntry) != size || entry(taskNameEntry) != entry(taskCoroutineEntry)+m.word {
		return false
	}
	a.coroutineAt = entry(taskCoroutineEntry)
	a.lists = &taskLists{link: entry(taskLinkEntry), inInterpreter: entry(interpreterListEntry), inThread: entry(threadListEntry)}
	return true
}

// taskFields are the objects that a task points to.
type taskFields struct{ coroutine, name, waiter, loop uint64 }

// fieldsOf returns no coroutine for an object that is no task.
func (a *asyncio) fieldsOf(m *memory, object uint64) taskFields {
	if coroutine := m.attribute(object, "_coro"); coroutine != 0 {
		return taskFields{coroutine, m.attribute(object, "_name"), m.attribute(object, "_fut_waiter"), m.attribute(object, "_loop")}
	}
	if !m.inherits(object, "_asyncio.Task") {
		return taskFields{}
	}
	if a.coroutineAt == 0 {
		a.coroutineAt = m.findCoroutineField(object)
	}
	if a.coroutineAt == 0 {
		return taskFields{}
	}
	at := object + a.coroutineAt
	return taskFields{m.wordAt(at), m.wordAt(at + m.word), m.wordAt(at - m.word), m.pointer(object, objectSize)}
}

// isDone reports whether a future of some loop has ended, so that the tasks which awaited it are due to run.
func (m *memory) isDone(future, loop uint64) bool {
	if state, found := m.text(m.attribute(future, "_state")); found {
		return state != "PENDING"
	}
	// One that is written in C has its state at another place in each version. But
	// it starts with its loop and its callbacks, and gives those up as it ends.
	const loopAt, firstCallbackAt, otherCallbacksAt = 0, 1, 3
	fields := future + m.size(objectSize)
	if !m.inherits(future, "_asyncio.Future") || m.slot(fields, loopAt) != loop {
		return false
	}
	return m.slot(fields, firstCallbackAt) == 0 && m.pointer(m.slot(fields, otherCallbacksAt), objectLength) == 0
}

// inherits reports whether an object is of a class, or of one that extends it.
func (m *memory) inherits(object uint64, class string) bool {
	for base := range m.bases(m.typeOf(object)) {
		if m.nameOfType(base) == class {
			return true
		}
	}
	return false
}

// findCoroutineField returns the offset of a task's coroutine, or 0. No header
// has that structure, but only there do a name and a context follow a field.
func (m *memory) findCoroutineField(task uint64) uint64 {
	const maxWords = 64
	for i := range uint64(maxWords) {
		name := m.slot(task, i+1)
		isName := m.has(name, strFlag) || m.is(name, m.types.integer)
		if isName && m.slot(task, i) != 0 && strings.HasSuffix(m.className(m.slot(task, i+2)), "Context") {
			return i * m.word
		}
	}
	return 0
}

// taskName reads a task's name. From 3.12 a default one is only a number until it is asked for.
func (m *memory) taskName(object uint64) string {
	if number, ok := m.natural(object); ok {
		return "Task-" + strconv.FormatUint(number, 10)
	}
	name, _ := m.text(object)
	return name
}
