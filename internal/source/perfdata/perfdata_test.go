package perfdata

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gostack/internal/format/perfevent"
	"gostack/internal/source/rootfs"
)

// forms has the same five samples in each form. The second round has one that is older than some of the first.
func forms(t testing.TB) map[string][]byte {
	t.Helper()
	first := slices.Concat(sample(1, 130), sample(1, 100))
	second := slices.Concat(sample(1, 140), sample(1, 110))
	third := sample(1, 135)
	plain := slices.Concat(first, round(), second, round(), third)
	tracing := slices.Concat(record(tracingDataRecord, words(24)), make([]byte, 24))
	return map[string][]byte{
		"file": file(plain), "pipe": pipe(tracing, plain),
		"zstd":        file(packed(t, packedRecord, first, second, third)),
		"padded zstd": pipe(packed(t, paddedRecord, first, second, third)),
	}
}

func TestRecordsComeInOrderOfTime(t *testing.T) {
	for name, data := range forms(t) {
		got := read(data)
		if want := []uint64{0, 10, 30, 35, 40}; got.err != nil || got.cut || !slices.Equal(got.times, want) {
			t.Errorf("%s: got %v (cut %v, %v), want %v", name, got.times, got.cut, got.err, want)
		}
	}
}

func TestEveryCutGivesTheWholeSamplesOrNamesTheHeader(t *testing.T) {
	for name, data := range forms(t) {
		most := 0
		for size := MagicSize; size < len(data); size++ {
			got := read(data[:size])
			switch {
			case got.err != nil && (most > 0 || !strings.Contains(got.err.Error(), "cut off within its header")):
				t.Fatalf("%s, cut to %d: %v", name, size, got.err)
			case len(got.times) < most:
				t.Fatalf("%s, cut to %d: %d samples, and a shorter one had %d", name, size, len(got.times), most)
			case got.err == nil && got.file != nil && (!got.cut || len(got.Notes()) != 1):
				t.Fatalf("%s, cut to %d: the notes are %q", name, size, got.Notes())
			}
			most = len(got.times)
		}
		if last := read(data[:len(data)-1]); most < 4 || !last.cut {
			t.Errorf("%s without its last byte has %d samples, and cut is %v", name, most, last.cut)
		}
	}
}

func TestDamageIsFoundAtItsOffset(t *testing.T) {
	const secondInFile, secondInPipe = 192 + 24, 16 + 80 + 24
	good := sample(1, 100)
	patched := func(at int, value uint64) []byte {
		data := file(good)
		copy(data[at:], words(value))
		return data
	}
	for name, test := range map[string]struct {
		data   []byte
		offset int64
	}{
		"header size":       {patched(8, 17), 8},
		"size of an event":  {patched(16, 0), 16},
		"place of events":   {patched(24, 1<<40), 24},
		"place of records":  {patched(40, 1<<63), 40},
		"number of ids":     {patched(184, 1<<40), 176},
		"length of a name":  {patched(232, 1000), 232},
		"zeros":             {file(good, make([]byte, 24), good), secondInFile},
		"short sample":      {file(good, record(perfevent.Sample, words(1))), secondInFile},
		"overlong record":   {file(good, words(9|4000<<48)), secondInFile},
		"wild time":         {pipe(good, sample(1, 1<<62)), secondInPipe},
		"unknown event":     {pipe(good, record(attrRecord, clock(), words(2)), sample(3, 100)), secondInPipe + 80},
		"no zstd":           {pipe(good, record(packedRecord, words(1, 2, 3))), secondInPipe},
		"sample of nothing": {slices.Concat([]byte(magic), words(16), good), 16},
	} {
		var damage *DamageError
		if err := read(test.data).err; !errors.As(err, &damage) || damage.Offset != test.offset {
			t.Errorf("%s: got %v, want damage at %d", name, err, test.offset)
		}
	}
}

func TestForeignFilesAreNamedAsSuch(t *testing.T) {
	machine := record(featureRecord, words(6), []byte("\x08\x00\x00\x00riscv64\x00"))
	for want, data := range map[string][]byte{
		"big-endian": []byte(bigEndianMagic), "first format": []byte(oldMagic), "recorded on riscv64": pipe(machine, sample(1, 1)),
	} {
		if err := read(data).err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestQueueHoldsTwoRoundsOrItsLimit(t *testing.T) {
	for _, withRounds := range []bool{true, false} {
		delivered := 0
		q := queue{limit: 100 << 10, deliver: func(*queued) { delivered++ }}
		for i := 1; i <= 10000; i++ {
			e := q.entry(make([]byte, 2000))
			e.Time = uint64(i)
			q.add(e)
			if withRounds && i%10 == 0 {
				q.endRound()
			}
			if held := len(q.waiting) + len(q.spare[1]); held > 51 || withRounds && held > 20 {
				t.Fatalf("with rounds %v, it holds %d records", withRounds, held)
			}
		}
		q.flush()
		if delivered != 10000 || q.overflowed == withRounds {
			t.Errorf("with rounds %v, it delivered %d, and overflowed is %v", withRounds, delivered, q.overflowed)
		}
	}
}

func TestEventsAreChosenByTheirPlainNames(t *testing.T) {
	for _, test := range []struct{ recorded, asked, want string }{
		{"dummy:HG cycles:P instructions", "", "cycles:P"},
		{"cycles:u cycles:k", "cycles:k", "cycles:k"},
		{"cpu_atom/cycles/P cpu_core/cycles/P cpu_core/instructions/", "", "cpu_atom/cycles/P cpu_core/cycles/P"},
		{"cpu_atom/cycles/P cpu_core/cycles/P", "cpu_core/cycles/P", "cpu_core/cycles/P"},
		{"cpu-clock page-faults/period=1/u", "faults", "page-faults/period=1/u"},
		{"sched:sched_switch sched:sched_wakeup", "sched:sched_wakeup", "sched:sched_wakeup"},
	} {
		var es events
		for name := range strings.FieldsSeq(test.recorded) {
			e := &Event{Name: name, Attr: &perfevent.Attr{Sample: 1}}
			if strings.HasPrefix(name, "dummy") {
				e.Attr = &perfevent.Attr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Sample: 1}
			}
			es.all = append(es.all, e)
		}
		_, err := es.choose(test.asked)
		var chosen []string
		for _, e := range es.all {
			if e.chosen {
				chosen = append(chosen, e.Name)
			}
		}
		if got := strings.Join(chosen, " "); got != test.want {
			t.Errorf("%q of %s: got %q (%v), want %s", test.asked, test.recorded, got, err, test.want)
		}
	}
}

func TestKernelNamesFollowTheKernelAndNotAMovedModule(t *testing.T) {
	const symbols = "0000000000001000 T _text\n0000000000001100 T vfs_read\n0000000000001200 D jiffies\n" +
		"0000000000009000 t xfs_read\t[xfs]\n000000000000a000 t nf_hook\t[nf_tables]\n"
	dir := t.TempDir()
	path := filepath.Join(dir, ".build-id/ab/cd/kallsyms")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(symbols), 0o600)); err != nil {
		t.Fatal(err)
	}
	r := newRecording("input")
	store := r.Store(nil)
	store.cache, _ = rootfs.New(unix.AT_FDCWD, dir)
	r.kernel.addMapping(&perfevent.Mapping{Path: "[kernel.kallsyms]_text", Start: 0x5000, Offset: 0x5000, Size: 0x300, BuildID: "abcd"})
	r.kernel.addMapping(&perfevent.Mapping{Path: "/lib/modules/xfs.ko.xz", Start: 0x9000, Size: 0x100})
	r.kernel.addMapping(&perfevent.Mapping{Path: "/lib/modules/nf-tables.ko", Start: 0xa010, Size: 0x100})
	r.kernel.addGenerated(record(unix.PERF_RECORD_KSYMBOL, words(0xb000, 0x10), []byte("bpf_prog_1\x00")))
	for addr, want := range map[uint64]string{
		0x5108: "vfs_read", 0x1108: "??", 0x5208: "??", 0x9008: "xfs_read", 0xa018: "[nf_tables]", 0xb008: "bpf_prog_1",
	} {
		if got := store.KernelName(addr); got != want {
			t.Errorf("%#x is %q, want %q", addr, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range forms(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got := read(data)
		if got.err != nil && !strings.HasPrefix(got.err.Error(), "input: ") {
			t.Fatalf("the error does not name the file: %v", got.err)
		}
	})
}
