package pclntab

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"gostack/internal/cfi"
	"gostack/internal/format/decode"
	"gostack/internal/format/elffile"
)

// A reading is what a table says about one address.
type reading struct {
	name  string
	row   *cfi.Row
	calls []Call
}

// readings reads addresses all over the code, not just in the functions that Open samples.
func readings(table *Table, code Span) []reading {
	var all []reading
	for addr := code.Start; addr < code.End; addr += (code.End - code.Start) / 1000 {
		var r reading
		if fn, ok := table.Find(addr); ok {
			r = reading{fn.Name(), fn.Row(addr), fn.Calls(addr)}
		}
		// Frames do not show where a function is declared.
		for i := range r.calls {
			r.calls[i].StartLine = 0
		}
		all = append(all, r)
	}
	return all
}

// A subject is the test's own binary, whose layout a test changes as a future Go might.
type subject struct {
	file  *elffile.File
	table *Table
	code  Span
	want  []reading
}

func newSubject(t *testing.T) subject {
	t.Helper()
	file, table := own(t)
	code := Span{table.entry(0), table.entry(table.count)}
	return subject{file, table, code, readings(table, code)}
}

// wantRightOrRefused opens the changed file, and returns the error that a user would see.
func (s subject) wantRightOrRefused(t *testing.T, change string) error {
	t.Helper()
	table, err := Open(s.file)
	if table == nil {
		return err
	}
	for i, got := range readings(table, s.code) {
		want := s.want[i]
		if errors.Is(err, ErrNoLines) && want.calls != nil {
			want.calls = []Call{{Function: want.name, Wrapper: want.calls[len(want.calls)-1].Wrapper}}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v, with the error %v", change, got, want, err)
			break
		}
	}
	return err
}

// swap exchanges two 4-byte fields.
func swap(data []byte, a, b uint64) {
	for i := range uint64(4) {
		data[a+i], data[b+i] = data[b+i], data[a+i]
	}
}

func TestMovedModuledataIsFollowedOrRefused(t *testing.T) {
	s := newSubject(t)
	section := s.file.Section(".go.module")
	if section == nil {
		t.Fatal("the test binary has no section for its module data")
	}
	data := s.file.Bytes(section)
	original := bytes.Clone(data)
	word := s.file.Word
	for position := 1; position < 48; position++ {
		for _, count := range []int{1, 2, 3} {
			change := fmt.Sprintf("%d words inserted at %d", count, position)
			copy(data, slices.Insert(bytes.Clone(original), position*word, make([]byte, count*word)...))
			if err := s.wantRightOrRefused(t, change); err != nil && position > textWord {
				t.Errorf("%s: %v", change, err)
			}
		}
		copy(data, slices.Delete(bytes.Clone(original), position*word, (position+1)*word))
		_ = s.wantRightOrRefused(t, fmt.Sprintf("word %d removed", position))
	}
}

func TestReorderedFunctionFieldsAreHarmlessOrRefused(t *testing.T) {
	s := newSubject(t)
	for a := uint64(0); a <= 40; a += 4 {
		for b := a + 4; b <= 40; b += 4 {
			exchange := func() {
				for i := range s.table.count {
					swap(s.table.function(i).record, a, b)
				}
			}
			exchange()
			_ = s.wantRightOrRefused(t, fmt.Sprintf("fields %d and %d exchanged", a, b))
			exchange()
		}
	}
}

func TestChangedInlineTreesCostOnlyTheLines(t *testing.T) {
	// Functions may share a tree, whose nodes must still change only once.
	eachNode := func(table *Table, change func(node []byte)) {
		nodes := map[uint64]bool{}
		for i := range table.count {
			fn := table.function(i)
			tree, _ := fn.inlineTree()
			for _, index := range fn.runs(fn.inlineIndexes()) {
				for earlier := range index + 1 {
					nodes[tree+uint64(earlier)*go120Node.size] = true
				}
			}
		}
		for offset := range nodes {
			change(table.funcdata[offset:])
		}
	}
	eachFunc := func(table *Table, change func(fn Func, tables, funcdata uint64)) {
		for i := range table.count {
			fn := table.function(i)
			change(fn, fn.field(tableCountField), decode.Uint(fn.record, fn.tail()+3, 1))
		}
	}
	changes := map[string]func(*Table){
		"name and site": func(table *Table) { eachNode(table, func(node []byte) { swap(node, 4, 8) }) },
		"id and name":   func(table *Table) { eachNode(table, func(node []byte) { swap(node, 0, 4) }) },
		"site and line": func(table *Table) { eachNode(table, func(node []byte) { swap(node, 8, 12) }) },
		"pc tables": func(table *Table) {
			eachFunc(table, func(fn Func, tables, _ uint64) {
				if tables > 2 {
					swap(fn.record, 44+4*1, 44+4*2)
				}
			})
		},
		"funcdata": func(table *Table) {
			eachFunc(table, func(fn Func, tables, funcdata uint64) {
				if funcdata > 3 {
					swap(fn.record, 44+4*(tables+2), 44+4*(tables+3))
				}
			})
		},
	}
	for name, change := range changes {
		s := newSubject(t)
		change(s.table)
		if err := s.wantRightOrRefused(t, name); !errors.Is(err, ErrNoLines) {
			t.Errorf("with %s exchanged, got the error %v", name, err)
		}
	}
}

func TestFactsHoldOfNearlyEveryFunction(t *testing.T) {
	_, table := own(t)
	odd := 0
	for i := range table.count {
		fn := table.function(i)
		sound := fn.hasSoundName() && fn.hasSoundFrameSizes() && fn.hasSoundLines()
		sound = sound && (!fn.mentionsStackMaps() || fn.hasSoundStackMaps())
		if fn.isGo() && (!sound || fn.mentionsInlining() && !fn.hasSoundInlineTree()) {
			t.Log(fn.Name())
			odd++
		}
	}
	if odd > table.count/200 {
		t.Errorf("%d of %d functions are exceptions, so a sample could refuse a good table", odd, table.count)
	}
}
