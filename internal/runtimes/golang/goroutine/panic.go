package goroutine

import (
	"math"
	"strconv"

	"gostack/internal/crash"
	"gostack/internal/format/decode"
	"gostack/stack"
)

// These are the kinds of the values that the runtime prints, as package reflect numbers them.
const (
	kindBool    Kind = 1
	kindInt     Kind = 2
	kindInt64   Kind = 6
	kindUint    Kind = 7
	kindUintptr Kind = 12
	kindFloat32 Kind = 13
	kindFloat64 Kind = 14
)

// panicLayout has the offset of g._panic, and those of the fields of what it points to.
type panicLayout struct{ latest, value, earlier uint64 }

// Panic returns the panic of the goroutine that the thread m ran, or nil if it
// cannot be read. Before it dies, the runtime replaces each value that is an
// error or a Stringer with its text.
func (r *Runtime) Panic(scene *crash.Scene, m uint64) *stack.Crash {
	const mostPanics = 4
	fields, known := r.learnPanicLayout()
	if !known || m == 0 {
		return nil
	}
	var latest, oldest *stack.Crash
	at := r.pointer(r.pointer(m+r.m.curg) + fields.latest)
	for i := 0; i < mostPanics && at != 0; i++ {
		one := r.panicValue(scene, at+fields.value)
		switch {
		case latest == nil:
			latest = one
			oldest = one
		case *one != *oldest:
			// An equal one was recovered and raised again, as package testing does.
			oldest.During = one
			oldest = one
		}
		at = r.pointer(at + fields.earlier)
	}
	return latest
}

func (r *Runtime) learnPanicLayout() (panicLayout, bool) {
	check := r.NewLayoutCheck()
	g := check.GStruct()
	record := g.Pointee("_panic", "runtime._panic")
	fields := panicLayout{
		latest:  g.Offset("_panic", r.word()),
		value:   record.Offset("arg", 2*r.word()),
		earlier: record.Offset("link", r.word()),
	}
	return fields, check.Err() == nil
}

// panicValue reads an interface value. Like the runtime, it gives only the type
// of one that is no string, number or bool.
func (r *Runtime) panicValue(scene *crash.Scene, addr uint64) *stack.Crash {
	t := r.TypeAt(r.pointer(addr))
	data := r.pointer(addr + r.word())
	result := &stack.Crash{Kind: stack.CrashPanic}
	if name := t.Name(); name != "string" {
		result.Type = name
	}
	kind := t.Kind()
	if kind == KindString {
		result.Message, result.Cut = scene.Text(r.pointer(data), r.pointer(data+r.word()))
	} else if value := r.bytes(data, min(t.Size(), 8)); len(value) > 0 {
		result.Message = scalarText(kind, value)
	}
	return result
}

func scalarText(kind Kind, value []byte) string {
	bits := decode.Uint(value, 0, len(value))
	switch {
	case kind == kindBool:
		return strconv.FormatBool(bits != 0)
	case kind >= kindInt && kind <= kindInt64:
		c := decode.At(value, 0)
		return strconv.FormatInt(c.Int(len(value)), 10)
	case kind >= kindUint && kind <= kindUintptr:
		return strconv.FormatUint(bits, 10)
	case kind == kindFloat32:
		return strconv.FormatFloat(float64(math.Float32frombits(uint32(bits))), 'g', -1, 32)
	case kind == kindFloat64:
		return strconv.FormatFloat(math.Float64frombits(bits), 'g', -1, 64)
	}
	return ""
}
