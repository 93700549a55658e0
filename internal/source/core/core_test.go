package core

import (
	"bytes"
	"context"
	"debug/elf"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gostack/internal/arch"
	"gostack/internal/source"
	"gostack/stack"
)

func capture(c *Core) []source.Thread { return captureWith(c, nil) }

func captureWith(c *Core, text source.Text) (threads []source.Thread) {
	_ = c.Capture(context.Background(), &source.Plan{Text: text, Visit: func(t *source.Thread) bool {
		threads = append(threads, *t)
		return false
	}})
	return threads
}

func TestNotesOfEveryArchitectureAreRead(t *testing.T) {
	for name, a := range abis {
		t.Run(name, func(t *testing.T) {
			c := mustParse(t, crashed(a).bytes())
			want := stack.Process{PID: 42, Name: "bank", Signal: &stack.Signal{
				Number: 11, Name: "SIGSEGV", TID: 43, Cause: "address not mapped", Address: new(stack.Address(0x1230)),
			}}
			if got := c.Process(); c.Arch().Name != name || c.Entry() != 0x11000 || !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, %+v", got, got.Signal)
			}
			threads := capture(c)
			if len(threads) != 2 || threads[0].Name != "" || threads[1].Name != "bank" ||
				threads[1].Regs.Value(c.arch.PC) != 0x11020 || threads[1].Regs.Value(c.arch.SP) != 0x70020 {
				t.Errorf("got %+v", threads)
			}
			if got, _ := c.Mappings(); !slices.Equal(got, source.Mappings{
				{Start: 0x10000, End: 0x11000, Read: true, Inode: 1, Path: "/srv/bank"},
				{Start: 0x11000, End: 0x12000, Offset: 0x1000, Read: true, Exec: true, Inode: 1, Path: "/srv/bank"},
				{Start: 0x12000, End: 0x13000, Offset: 0x2000, Read: true, Inode: 1, Path: "/srv/bank"},
				{Start: 0x70000, End: 0x70040, Read: true, Write: true},
				{Start: 0x80000, End: 0x81000, Read: true, Exec: true, Path: "[vdso]"},
			}) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestMemoryEndsWhereTheCoreHasNone(t *testing.T) {
	b := crashed(abis["amd64"])
	b.loads = []load{{0x1000, 4, elf.PF_R, []byte("abcd")}, {0x1004, 8, elf.PF_R, []byte("ef")}, {0x100c, 4, elf.PF_R, []byte("ghij")}}
	data := b.bytes()
	c := mustParse(t, data[:len(data)-1])
	for addr, want := range map[uint64]string{0xfff: "", 0x1002: "cdef", 0x1006: "", 0x100c: "ghi", 1<<64 - 1: ""} {
		if got := string(c.memory(addr, 32)); got != want {
			t.Errorf("at %#x: %q, want %q", addr, got, want)
		}
	}
}

func TestSystemCallsAreRecoveredFromRegisters(t *testing.T) {
	const (
		eintr, restart = 1<<64 - 4, 1<<64 - 512
		svc64, svc32   = 0x2000, 0x2010
		svcThumb, nop  = 0x2020, 0x2030
		thumb          = 0x20
	)
	code := make([]byte, 0x40)
	copy(code, "\x01\x00\x00\xd4")
	copy(code[0x10:], "\x00\x00\x00\xef")
	copy(code[0x20:], "\x00\xdf")
	futex := arch.Syscall{Name: "futex", Args: [6]uint64{0x5000, 128, 2}}
	for _, test := range []struct {
		name, arch string
		registers  map[int]uint64
		state      string
		call       arch.Syscall
	}{
		{"blocked", "amd64", map[int]uint64{15: 202, 10: restart, 14: 0x5000, 13: 128, 12: 2, 11: nop, 16: nop}, "sleeping", futex},
		{"returning", "amd64", map[int]uint64{15: 202, 10: 0, 11: nop, 16: nop}, "running", arch.Syscall{}},
		{"in its own code", "amd64", map[int]uint64{15: 1<<64 - 1, 10: eintr}, "running", arch.Syscall{}},
		{"in int 0x80", "amd64", map[int]uint64{15: 29, 10: restart, 16: nop}, "sleeping", arch.Syscall{}},
		{"blocked", "386", map[int]uint64{11: 240, 6: restart, 0: 0x5000, 1: 128, 2: 2}, "sleeping", futex},
		{"wound back", "arm64", map[int]uint64{8: 98, 0: 0x5000, 1: 128, 2: 2, 32: svc64}, "sleeping", futex},
		{"first argument lost", "arm64", map[int]uint64{8: 22, 0: eintr, 32: svc64 + 4}, "sleeping", arch.Syscall{}},
		{"returning", "arm64", map[int]uint64{8: 98, 32: svc64 + 4}, "running", arch.Syscall{}},
		{"without code", "arm64", map[int]uint64{8: 98, 32: 0x9000}, "unknown", arch.Syscall{}},
		{"wound back", "arm", map[int]uint64{7: 240, 0: 0x5000, 1: 128, 2: 2, 15: svc32}, "sleeping", futex},
		{"wound back in Thumb", "arm", map[int]uint64{7: 240, 0: 0x5000, 1: 128, 2: 2, 15: svcThumb, 16: thumb}, "sleeping", futex},
		{"interrupted", "arm", map[int]uint64{7: 252, 0: eintr, 17: 5, 15: svcThumb + 2, 16: thumb}, "sleeping", arch.Syscall{Name: "epoll_wait", Args: [6]uint64{5}}},
		{"at Thumb's bytes in ARM code", "arm", map[int]uint64{7: 240, 15: svcThumb}, "running", arch.Syscall{}},
	} {
		b := &builder{abi: abis[test.arch]}
		b.thread(1, 0, test.registers)
		c := mustParse(t, b.bytes())
		text := func(addr uint64, n int) []byte {
			if addr < svc64 || addr > nop {
				return nil
			}
			return code[addr-svc64:][:n]
		}
		if got := captureWith(c, text)[0]; string(got.State) != test.state || got.Call != test.call {
			t.Errorf("%s, %s: %s in %+v; want %s in %+v", test.arch, test.name, got.State, got.Call, test.state, test.call)
		}
	}
}

func TestSignalOfADebuggersStopIsNotFatal(t *testing.T) {
	for signal, fatal := range map[uint64]bool{0: false, 2: false, 5: false, 19: false, 11: true} {
		b := &builder{abi: abis["amd64"]}
		b.thread(1, signal, nil)
		b.note("GDB", 0, []byte("<target/>"))
		if got := mustParse(t, b.bytes()).signal(); (got != nil) != fatal {
			t.Errorf("signal %d gave %+v", signal, got)
		}
	}
}

func TestSegmentsPast65535AreCountedWithoutTheSectionHeader(t *testing.T) {
	b := crashed(abis["amd64"])
	for i := range uint64(70000) {
		b.loads = append(b.loads, load{1<<32 + i<<13, 4096, elf.PF_R, []byte{byte(i)}})
	}
	if got := mustParse(t, b.bytes()).memory(1<<32+69999<<13, 1); !bytes.Equal(got, []byte{69999 % 256}) {
		t.Fatalf("the last segment holds %v", got)
	}
}

func TestDamageIsReported(t *testing.T) {
	for want, damage := range map[string]func(*builder){
		"1 of its notes cannot be read": func(b *builder) { b.note("CORE", elf.NT_PRSTATUS, make([]byte, 40)) },
		"of its notes cannot be read":   func(b *builder) { b.notes = append(b.notes, words(4, 5, 1<<31, 1, 0, 0)...) },
		"threads or files may be missing": func(b *builder) {
			b.notes = nil
			b.thread(1, 0, nil)
			b.file(fileRange{0x1000, 0x2000, 0, "/a"}, fileRange{0x2000, 0x3000, 0, strings.Repeat("/long", 2000)})
		},
		"does not list the files": func(b *builder) { b.notes = nil; b.thread(1, 0, nil) },
		"lacks the first page of /lib/x": func(b *builder) {
			b.notes = nil
			b.thread(1, 0, nil)
			b.file(fileRange{0x80000, 0x81000, 0, "/lib/x"})
		},
	} {
		b := crashed(abis["amd64"])
		damage(b)
		if notes := mustParse(t, b.bytes()).Process().Notes; len(notes) != 1 || !strings.Contains(notes[0], want) {
			t.Errorf("want %q, got %q", want, notes)
		}
	}
}

func TestForeignFilesAreRefusedAsWhatTheyAre(t *testing.T) {
	edited := func(at int, with string) string {
		data := crashed(abis["amd64"]).bytes()
		copy(data[at:], with)
		return string(data)
	}
	vmcore := crashed(abis["amd64"])
	vmcore.note("VMCOREINFO", 0, []byte("OSRELEASE=6.1"))
	for data, want := range map[string]string{
		edited(16, "\x01"): "an object file",
		edited(16, "\x02"): "an executable",
		edited(18, "\xf3"): "64-bit EM_RISCV process",
		edited(4, "\x01"):  "32-bit EM_X86_64 process",
		edited(7, "\x09"):  "ELFOSABI_FREEBSD",
		edited(54, "\x07"): "take 7 bytes each",
		edited(64+8, "\xff\xff\xff\xff\xff\xff\xff\xff"):                          "no file can hold",
		edited(5, "\x02\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x04\x00\x16"): "big-endian EM_S390",
		string(vmcore.bytes()):                       "a dump of a kernel",
		string((&builder{abi: abis["arm"]}).bytes()): "no note with the registers",
		"ProblemType: Crash\n":                       "apport-unpack",
		"BZh91AY":                                    "bzip2",
		strings.Repeat("€", 300):                     "it is text",
		"\x00\x01\x02":                               "starts with 00 01 02",
	} {
		if _, err := parse(strings.NewReader(data), uint64(len(data))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestEveryCutIsReported(t *testing.T) {
	for name, a := range abis {
		data := crashed(a).bytes()
		for size := 4; size < len(data); size++ {
			var said string
			if c, err := parse(bytes.NewReader(data[:size]), uint64(size)); err != nil {
				said = err.Error()
			} else {
				said = strings.Join(c.Process().Notes, "\n")
			}
			if !strings.Contains(said, "cut short") {
				t.Fatalf("%s, cut at %d: %q", name, size, said)
			}
		}
	}
}

// unlisted is a process whose core has no NT_FILE. Its loader's list has the
// program, one library, and then a link back to the start, as damage may leave.
func unlisted(a abi) *builder {
	const program, library, heap = 0x10000, 0x40000, 0x60000
	b := &builder{abi: a}
	b.thread(1, 11, nil)
	b.note("CORE", noteAuxv, words(a.word, source.AuxProgramHeaders, program+64, source.AuxExecutableName, heap+0x300, 0, 0))
	image := slices.Concat(b.header(elf.ET_DYN, 2),
		b.programHeader(elf.PT_LOAD, elf.PF_R|elf.PF_X, 0, 0, 0x800, 0x800), b.programHeader(elf.PT_DYNAMIC, elf.PF_R, 0x200, 0x200, 32, 32))
	image = append(image, make([]byte, 0x800)...)
	copy(image[0x200:], words(a.word, uint64(elf.DT_DEBUG), heap))
	records := make([]byte, 0x400)
	copy(records, words(a.word, 1, heap+0x100))
	copy(records[0x100:], words(a.word, program, heap+0x3ff, program+0x200, heap+0x200))
	copy(records[0x200:], words(a.word, library, heap+0x380, library+0x200, heap+0x100))
	copy(records[0x300:], "/srv/bank")
	copy(records[0x380:], "/lib/ledger.so")
	b.loads = []load{{program, 0x1000, elf.PF_R | elf.PF_X, image}, {library, 0x1000, elf.PF_R | elf.PF_X, image}, {heap, 0x1000, elf.PF_R, records}}
	return b
}

func TestLoadersListStandsInForTheListOfFiles(t *testing.T) {
	for name, a := range abis {
		c := mustParse(t, unlisted(a).bytes())
		want := []fileRange{{0x10000, 0x11000, 0, "/srv/bank"}, {0x40000, 0x41000, 0, "/lib/ledger.so"}}
		if notes := c.Process().Notes; !slices.Equal(c.files, want) || len(notes) > 0 {
			t.Errorf("%s: got %+v, %q", name, c.files, notes)
		}
	}
}

func FuzzCore(f *testing.F) {
	for _, a := range abis {
		f.Add(unlisted(a).bytes())
		b := crashed(a)
		f.Add(b.bytes())
		b.note("GDB", 0, nil)
		b.loads = append(b.loads, load{0x10800, 1<<32 - 1, elf.PF_X, []byte{1}}, load{1<<64 - 2, 8, elf.PF_R, []byte{1, 2, 3}})
		f.Add(b.bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := parse(bytes.NewReader(data), uint64(len(data)))
		if err != nil {
			return
		}
		c.Process()
		if tids, _ := c.TIDs(); len(tids) == 0 || len(capture(c)) != len(tids) {
			t.Fatalf("not all of the threads %v were captured", tids)
		}
		var reached uint64
		for _, m := range c.mappings {
			if m.Start < reached || m.End <= m.Start {
				t.Fatalf("the mappings are out of order: %+v", c.mappings)
			}
			reached = m.End
			c.memory(m.End-8, 16)
		}
	})
}
