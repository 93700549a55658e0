package debuginfo

import (
	"encoding/binary"
	"slices"
	"testing"

	"gostack/internal/format/elffile"
)

func sized(body string) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...)
}

// The unit has f at 0x100 to 0x200, and g inlined in its first half at a.c:7.
const (
	shapes = "\x01\x11\x01\x11\x01\x12\x05\x10\x17\x00\x00" + // the unit
		"\x02\x2e\x01\x03\x08\x11\x01\x12\x05\x00\x00" + // a function
		"\x03\x1d\x00\x31\x11\x11\x01\x12\x05\x58\x0b\x59\x0b\x00\x00" + // an inlined call
		"\x04\x2e\x00\x03\x08\x00\x00" + // its origin
		"\x05\x2e\x00\x31\x11\x00\x00\x00" // an origin with an origin
	header4 = "\x04\x00\x00\x00\x00\x00\x04" + "\x01\x00\x01\x00\x00\x00\x01\x00\x00\x00\x00"
	callOfG = "\x02f\x00\x00\x01\x00\x00\x00\x01" + "\x03\x16\x00\x01\x00\x00\x80\x00\x01\x07" + "\x00\x00"
	lines   = "\x04\x00\x1b\x00\x00\x00\x01\x01\x01\xfb\x0e\x0d\x00\x01\x01\x01\x01\x00\x00\x00\x01\x00\x00\x01\x00a.c\x00\x00\x00\x00\x00" +
		"\x00\x05\x02\x00\x01\x00\x00\x03\x02\x01\x02\x80\x02\x00\x01\x01"
	// A DWARF 5 header that claims 2^35 directories.
	greedyLines = "\x05\x00\x04\x00\x1a\x00\x00\x00\x01\x01\x01\xfb\x0e\x01\x01\x01\x08\x80\x80\x80\x80\x80\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
)

// data makes a file in which all the sections that entries point into have the same contents.
func data(info, abbrev, line, tables []byte) *Data {
	sections := map[string][]byte{".debug_info": info, ".debug_abbrev": abbrev, ".debug_line": line}
	for _, name := range []string{"str", "line_str", "str_offsets", "addr", "ranges", "rnglists", "aranges", "cu_index"} {
		sections[".debug_"+name] = tables
	}
	f := &elffile.File{Word: 4}
	for name, contents := range sections {
		for _, suffix := range []string{"", ".dwo"} {
			f.Sections = append(f.Sections, elffile.Section{Name: name + suffix, Offset: uint64(len(f.Data)), Size: uint64(len(contents))})
		}
		f.Data = append(f.Data, contents...)
	}
	return New(f, Companions{
		Supplement: func() *elffile.File { return f },
		Split: func(_ string, accept func(*elffile.File) bool) *elffile.File {
			if accept(f) {
				return f
			}
			return nil
		},
	})
}

var samples = map[string]struct {
	info, line string
	want       []Call
}{
	"whole":                {header4 + "\x04g\x00" + callOfG, lines, []Call{{"g", "a.c", 3, 0}, {"f", "a.c", 7, 0}}},
	"an origin that loops": {header4 + "\x05\x16" + callOfG, lines, []Call{{"", "a.c", 3, 0}, {"f", "a.c", 7, 0}}},
	"an unfinished number": {header4 + "\x04g\x00" + callOfG + "\x80", lines, []Call{{"g", "a.c", 3, 0}, {"f", "a.c", 7, 0}}},
	"a greedy line table":  {header4 + "\x04g\x00" + callOfG, greedyLines, []Call{{Function: "g"}, {Function: "f"}}},
}

func TestDamageCostsOnlyWhatItTouches(t *testing.T) {
	for name, c := range samples {
		if got, err := data(sized(c.info), []byte(shapes), sized(c.line), nil).Calls(0x110); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func FuzzCalls(f *testing.F) {
	for _, c := range samples {
		f.Add(sized(c.info), []byte(shapes), sized(c.line), []byte("\x07\x00\x01\x00\x00\x80\x02\x00"))
	}
	f.Fuzz(func(t *testing.T, info, abbrev, line, tables []byte) {
		calls, _ := data(info, abbrev, line, tables).Calls(0x110)
		if len(calls) > maxNesting+1 {
			t.Fatalf("got %d calls", len(calls))
		}
	})
}
