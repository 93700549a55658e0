package elffile

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"strings"
	"testing"
)

// compressed returns a file with one compressed section that claims some size.
func compressed(contents []byte, claimed uint64) *File {
	var data bytes.Buffer
	_ = binary.Write(&data, binary.LittleEndian, elf.Chdr64{Type: uint32(elf.COMPRESS_ZLIB), Size: claimed})
	packer, _ := zlib.NewWriterLevel(&data, zlib.BestSpeed)
	_, _ = packer.Write(contents)
	_ = packer.Close()
	return &File{Data: data.Bytes(), Word: 8, Sections: []Section{{Name: ".debug_info", Flags: elf.SHF_COMPRESSED, Size: uint64(data.Len())}}}
}

func TestLargeSectionIsReadInPieces(t *testing.T) {
	contents := make([]byte, keepWhole+1<<20)
	for i := 0; i < len(contents); i += 256 {
		binary.LittleEndian.PutUint32(contents[i:], uint32(i))
	}
	r := compressed(contents, uint64(len(contents))).Open(".debug_info")
	for _, offset := range []uint64{1 << 20, 1<<20 + 512, keepWhole, 256, uint64(len(contents)) - 256} {
		got, err := r.Read(offset, 1024)
		if want := contents[offset:min(offset+1024, uint64(len(contents)))]; err != nil || !bytes.Equal(got, want) || cap(r.held) > 4096 {
			t.Fatalf("at %d: %v, holding %d bytes", offset, err, cap(r.held))
		}
	}
}

func TestBombsAndLiesAreRefused(t *testing.T) {
	for want, f := range map[string]*File{"past the limit": compressed(make([]byte, 1<<20), 1<<40), "EOF": compressed([]byte("short"), 100)} {
		if _, err := f.Open(".debug_info").All(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// tiny is a file with one segment, and the symbols __read (local), read and label.
func tiny() []byte {
	var data bytes.Buffer
	header := elf.Header64{Machine: uint16(elf.EM_X86_64), Phoff: 64, Phnum: 1, Shoff: 120, Shnum: 4}
	copy(header.Ident[:], "\x7fELF\x02\x01")
	_ = binary.Write(&data, binary.LittleEndian, struct {
		Header   elf.Header64
		Segment  elf.Prog64
		Sections [4]elf.Section64
		Symbols  [4]elf.Sym64
	}{
		header, elf.Prog64{Type: uint32(elf.PT_LOAD), Memsz: 0x1000, Filesz: 500},
		[4]elf.Section64{{}, {Type: uint32(elf.SHT_SYMTAB), Off: 376, Size: 96, Link: 2}, {Type: uint32(elf.SHT_STRTAB), Off: 472, Size: 32}, {Flags: uint64(elf.SHF_EXECINSTR), Addr: 0x100, Size: 0x200}},
		[4]elf.Sym64{{}, {Name: 1, Info: 0x02, Shndx: 3, Value: 0x100, Size: 16}, {Name: 3, Info: 0x22, Shndx: 3, Value: 0x100, Size: 16}, {Name: 13, Info: 0x10, Shndx: 3, Value: 0x200}},
	})
	return append(data.Bytes(), "\x00__read@@V_1\x00label\x00"...)
}

func TestSymbolsCoverOnlyTheirOwnBytes(t *testing.T) {
	f, err := Parse(tiny())
	if err != nil {
		t.Fatal(err)
	}
	for addr, want := range map[uint64]string{0xff: "", 0x100: "read", 0x10f: "read", 0x110: "", 0x2ff: "label", 0x300: "", 1 << 40: ""} {
		if symbol, ok := f.Symtab().Lookup(addr); ok != (want != "") || ok && symbol.Name != want {
			t.Errorf("%#x is in %q (%t), want %q", addr, symbol.Name, ok, want)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(tiny(), uint64(0x100))
	f.Fuzz(func(t *testing.T, data []byte, addr uint64) {
		file, err := Parse(data)
		if err != nil {
			return
		}
		_, _, _ = file.BuildID(), file.SlotName(addr), file.At(addr)
		_, _ = file.Open(".debug_info").Read(addr, 64)
		for _, table := range []*Symtab{file.Symtab(), file.Dynsym()} {
			if symbol, ok := table.Lookup(addr); ok && addr-symbol.Start >= symbol.End-symbol.Start {
				t.Fatalf("%#x is outside %+v", addr, symbol)
			}
		}
	})
}
