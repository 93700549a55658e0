package perfmap

import (
	"bytes"
	"strings"
	"testing"
)

func TestLastWholeEntryWins(t *testing.T) {
	var m Map
	text := "100 20 old\n110 8 " + strings.Repeat("x", 3*maxLine) + "\n0x100 0x10 new name\r\nbad\n100 10 half"
	m.Read(strings.NewReader(text))
	if m.Name(0x10f) != "new name" || m.Name(0x118) != "old" || m.Name(0x120) != "" || m.Name(0xff) != "" {
		t.Fatalf("got %+v", m.entries)
	}
	m.Read(strings.NewReader((text + " written\n")[m.Offset:]))
	if m.Name(0x100) != "half written" {
		t.Fatalf("after the rest came: %q", m.Name(0x100))
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte("100 20 a name\nffffffffffffffff ff wraps\n"), uint64(0x100))
	f.Fuzz(func(t *testing.T, data []byte, addr uint64) {
		var m Map
		m.Read(bytes.NewReader(data))
		if m.Offset > int64(len(data)) || !bytes.Contains(data, []byte(m.Name(addr))) {
			t.Fatalf("read %d bytes, and named %q", m.Offset, m.Name(addr))
		}
	})
}
