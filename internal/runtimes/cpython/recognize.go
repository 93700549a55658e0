package cpython

import (
	"errors"
	"fmt"

	"gostack/internal/format/decode"
	"gostack/internal/module"
	"gostack/internal/runtimes"
	"gostack/internal/source"
)

// The minor versions of Python 3 that can be read.
const oldest, newest = 8, 15

// An installation is one copy of CPython in a process. It never changes.
type installation struct {
	*layout
	version version
	// runtime is the address of _PyRuntime.
	runtime uint64
	// evaluator is the code of the function that runs bytecode, less any part that the compiler moved away.
	evaluator source.Span
	types     types
}

// types has the addresses of the built-in types that are told apart.
type types struct {
	code, frame, str, bytes, tuple, list, set, integer, cell, module uint64
	function, method, builtin, methodWithClass, descriptor           uint64
	generator, coroutine, asyncGenerator                             uint64
}

// A version is a PY_VERSION_HEX.
type version uint32

func (v version) major() int { return int(v >> 24) }

func (v version) minor() int { return int(v >> 16 & 0xff) }

// settled reports whether the version is a release or a candidate. Layouts change until then.
func (v version) settled() bool { return v>>4&0xf >= 0xc }

func (v version) String() string { return fmt.Sprintf("%d.%d", v.major(), v.minor()) }

// firstExports has a function that each version without Py_Version was the first to export.
var firstExports = []struct {
	symbol  string
	version version
}{
	{"PyGC_Enable", 0x030a00f0},
	{"PyFrame_GetCode", 0x030900f0},
	{"Py_RunMain", 0x030800f0},
}

func exports(m *module.Module, symbol string) bool {
	_, found := m.Address(symbol)
	return found
}

// recognize returns the CPython in a module, or nil if it has none. The error
// is for a Python that cannot be read.
func recognize(process runtimes.Process, m *module.Module) (*installation, error) {
	if !exports(m, "Py_GetVersion") {
		if exports(m, "pypy_main_startup") {
			return nil, errors.New("it is PyPy, and only CPython can be read")
		}
		return nil, nil
	}
	find := finder(process, m)
	v := versionOf(process, m, find)
	switch {
	case v == 0:
		return nil, fmt.Errorf("it is not CPython 3.%d to 3.%d", oldest, newest)
	case v.major() != 3 || v.minor() < oldest || v.minor() > newest:
		return nil, fmt.Errorf("it is Python %s, and this gostack knows 3.%d to 3.%d", v, oldest, newest)
	case !v.settled():
		return nil, fmt.Errorf("it is an alpha or beta of Python %s", v)
	}

	py := &installation{version: v, runtime: find("_PyRuntime"), types: findTypes(find)}
	own := make([]byte, ownTableSize)
	own = own[:process.Space().ReadAt(own, py.runtime)]
	a := process.Image().Arch()
	var err error
	py.layout, err = newLayout(a.Name, a.Word, v.minor(), own)
	if err != nil {
		return nil, fmt.Errorf("it is Python %s, but %w", v, err)
	}
	if start, found := m.Address("_PyEval_EvalFrameDefault"); found {
		_, py.evaluator.Start, py.evaluator.End = process.Space().Function(a.CodeAddress(start))
	}
	return py, nil
}

// finder returns a function that gives the address of a module's variable, or
// 0. An executable that uses a library's variable may have taken it over.
func finder(process runtimes.Process, m *module.Module) func(symbol string) uint64 {
	image := process.Image()
	executable := process.Space().At(image.Arch().CodeAddress(image.Entry()))
	return func(symbol string) uint64 {
		if executable != nil {
			if addr, found := executable.Address(symbol); found {
				return addr
			}
		}
		addr, _ := m.Address(symbol)
		return addr
	}
}

// versionOf returns 0 for a version that is too old to be told.
func versionOf(process runtimes.Process, m *module.Module, find func(string) uint64) version {
	if addr := find("Py_Version"); addr != 0 {
		var hex [4]byte
		process.Space().ReadAt(hex[:], addr)
		return version(decode.Uint(hex[:], 0, len(hex)))
	}
	for _, first := range firstExports {
		if exports(m, first.symbol) {
			return first.version
		}
	}
	return 0
}

func findTypes(find func(string) uint64) types {
	return types{
		code: find("PyCode_Type"), frame: find("PyFrame_Type"), str: find("PyUnicode_Type"), bytes: find("PyBytes_Type"),
		tuple: find("PyTuple_Type"), list: find("PyList_Type"), set: find("PySet_Type"), integer: find("PyLong_Type"),
		cell: find("PyCell_Type"), module: find("PyModule_Type"),
		function: find("PyFunction_Type"), method: find("PyMethod_Type"), builtin: find("PyCFunction_Type"),
		methodWithClass: find("PyCMethod_Type"), descriptor: find("PyMethodDescr_Type"),
		generator: find("PyGen_Type"), coroutine: find("PyCoro_Type"), asyncGenerator: find("PyAsyncGen_Type"),
	}
}
