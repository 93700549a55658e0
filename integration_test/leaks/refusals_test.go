package leaks_test

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
)

// wantRefusal checks that a dump has the plain stacks, and a note in place of a verdict.
func wantRefusal(t *testing.T, target *tb.Program, reason string) {
	t.Helper()
	p := tb.Dump(t, "--leaks", target.ID())
	tb.WantText(t, strings.Join(p.Notes, "\n"), "no verdict on leaks: ", reason)
	if p.LeakSearch != nil || len(p.Leaks) > 0 {
		t.Errorf("there is a verdict all the same: %+v", p.Leaks)
	}
	fixtures.GoroutineIn(t, p, "main.main")
}

func TestHeapPastTheLimitGetsNoVerdict(t *testing.T) {
	t.Parallel()
	const pastFixedLimit = 9 << 10
	total := procfs.Fields(procfs.Root.Text("/proc/meminfo")).Number("MemTotal") >> 10
	size := strconv.FormatUint(min(total/5*3, pastFixedLimit), 10)
	wantRefusal(t, tb.StartAsleep(t, stripped.Build(t, "hoard"), "vast", size), "MiB that may hold pointers, and the limit is")
}

func TestThreadThatCannotBeHeldGetsNoVerdict(t *testing.T) {
	t.Parallel()
	// strace would hold the thread for us at each signal that preempts it.
	tracer := tb.Start(t, tb.Tool(t, "strace"), "-f", "-o", os.DevNull, "-e", "trace=none", "-E", "GODEBUG=asyncpreemptoff=1", "-E", "GOMAXPROCS=2",
		stripped.Build(t, "hoard"), "spin")
	target := &tb.Program{PID: procfs.ChildrenOf(tracer.PID)[0]}
	tb.Steadily(t, "it spins", 5, func() bool { return tb.Awake(target.PID) > 0 })
	wantRefusal(t, target, "no instant of it could be had")
}

func TestUnknownLayoutGetsNoVerdict(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile(stripped.Build(t, "hoard"))
	tb.Check(t, err)
	path := filepath.Join(tb.TempDir(t), "hoard")
	tb.Check(t, os.WriteFile(path+".new", bytes.ReplaceAll(data, []byte("\x06nelems"), []byte("\x06nElems")), 0o755))
	wantRefusal(t, tb.StartAsleep(t, fixtures.CopyFile(t, path+".new", path), "rest"), "runtime.mspan has no field nelems")
}

// A patient is an idle program of ours, whose runtime a test damages by what its DWARF says.
type patient struct {
	t       *testing.T
	memory  *os.File
	symbols []elf.Symbol
	offsets map[string]uint64
}

// fieldOffsets returns the offset of each field of the runtime, by a name such as "g.waiting".
func fieldOffsets(t *testing.T, file *elf.File) map[string]uint64 {
	t.Helper()
	data, err := file.DWARF()
	tb.Check(t, err)
	offsets := map[string]uint64{}
	structure := ""
	for entries := data.Reader(); ; {
		entry, err := entries.Next()
		tb.Check(t, err)
		if entry == nil {
			return offsets
		}
		name, _ := entry.Val(dwarf.AttrName).(string)
		if entry.Tag == dwarf.TagStructType {
			structure = strings.TrimPrefix(name, "runtime.")
		}
		if offset, is := entry.Val(dwarf.AttrDataMemberLoc).(int64); is {
			offsets[structure+"."+name] = uint64(offset)
		}
	}
}

func (p *patient) variable(name string) uint64 {
	return p.symbols[slices.IndexFunc(p.symbols, func(s elf.Symbol) bool { return s.Name == name })].Value
}

func (p *patient) word(addr uint64) uint64 {
	var data [8]byte
	_, err := p.memory.ReadAt(data[:], int64(addr))
	tb.Check(p.t, err)
	return binary.LittleEndian.Uint64(data[:])
}

func (p *patient) field(addr uint64, name string) uint64 {
	offset, known := p.offsets[name]
	if !known {
		p.t.Fatalf("the runtime has no field %s", name)
	}
	return addr + offset
}

func (p *patient) get(addr uint64, field string) uint64 { return p.word(p.field(addr, field)) }

func (p *patient) set(addr uint64, field string, value uint64) {
	_, err := p.memory.WriteAt(binary.LittleEndian.AppendUint64(nil, value), int64(p.field(addr, field)))
	tb.Check(p.t, err)
}

// first returns the first element of a slice of pointers that passes a test.
func (p *patient) first(slice uint64, chosen func(addr uint64) bool) uint64 {
	for i := range p.word(slice + 8) {
		if addr := p.word(p.word(slice) + 8*i); chosen(addr) {
			return addr
		}
	}
	p.t.Fatal("the program has nothing to damage")
	return 0
}

func (p *patient) allSpans() uint64 { return p.field(p.variable("runtime.mheap_"), "mheap.allspans") }

// span returns one that is in use, and has records of finalizers or samples.
func (p *patient) span() uint64 {
	return p.first(p.allSpans(), func(span uint64) bool { return p.get(span, "mspan.specials") != 0 })
}

func (p *patient) goroutine(id uint64) uint64 {
	return p.first(p.variable("runtime.allgs"), func(g uint64) bool { return p.get(g, "g.goid") == id })
}

func TestDamagedRuntimeGetsANoteAndPlainStacks(t *testing.T) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		tb.Unsupported(t, "a 64-bit machine")
	}
	t.Parallel()
	program := tb.GoBuild{}.Build(t, "wakeable")
	file, err := elf.Open(program)
	tb.Check(t, err)
	defer file.Close()
	symbols, err := file.Symbols()
	tb.Check(t, err)
	offsets := fieldOffsets(t, file)

	for _, c := range []struct {
		name, reason string
		// function has the goroutine that damage is given.
		function string
		damage   func(p *patient, g uint64)
	}{
		{name: "vast span", reason: "absurd size", damage: func(p *patient, _ uint64) { p.set(p.span(), "mspan.npages", 1<<40) }},
		{name: "empty objects", reason: "absurd size", damage: func(p *patient, _ uint64) { p.set(p.span(), "mspan.elemsize", 0) }},
		{name: "span on a stack", reason: "overlaps another", function: "main.leakReceive", damage: func(p *patient, g uint64) {
			p.set(p.span(), "mspan.startAddr", p.get(g, "stack.lo")&^8191)
		}},
		{name: "cycle of finalizers", reason: "listed twice", damage: func(p *patient, _ uint64) {
			special := p.get(p.span(), "mspan.specials")
			p.set(special, "special.next", special)
		}},
		{name: "cycle of a select's sudogs", reason: "form a cycle", function: "main.leakSelect", damage: func(p *patient, g uint64) {
			sudog := p.get(g, "g.waiting")
			p.set(p.get(sudog, "sudog.waitlink"), "sudog.waitlink", sudog)
		}},
		{name: "cycle of a Cond's sudogs", reason: "form a cycle", function: "main.liveOnCond", damage: func(p *patient, g uint64) {
			sudog := p.get(g, "g.waiting")
			p.set(sudog, "sudog.next", sudog)
		}},
		{name: "stray sudog", reason: "not its own", function: "main.leakReceive", damage: func(p *patient, g uint64) { p.set(g, "g.waiting", 8) }},
		{name: "vast stack", reason: "no stack in the heap", function: "main.leakReceive", damage: func(p *patient, g uint64) { p.set(g, "stack.hi", 1<<46) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			target := tb.StartAsleep(t, program)
			memory, err := os.OpenFile(procfs.Path(target.PID, "mem"), os.O_RDWR, 0)
			tb.Check(t, err)
			defer memory.Close()
			p := &patient{t: t, memory: memory, symbols: symbols, offsets: offsets}
			var g uint64
			if c.function != "" {
				g = p.goroutine(fixtures.GoroutineIn(t, tb.Dump(t, target.ID()), c.function).IDs[0])
			}
			c.damage(p, g)
			wantRefusal(t, target, c.reason)
		})
	}
}
