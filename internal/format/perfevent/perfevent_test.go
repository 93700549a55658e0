package perfevent

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"gostack/internal/arch"
)

// build returns a record of some words, at an odd address.
func build(kind Kind, words ...uint64) []byte {
	data := binary.LittleEndian.AppendUint64([]byte{0}, uint64(kind)|uint64(HeaderSize+8*len(words))<<48)
	for _, word := range words {
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	return data[1:]
}

// The marks in a chain, as linux/perf_event.h has them.
const kernelMark, userMark = 1<<64 - 128, 1<<64 - 512

var everything = Attr{
	Sample_type: unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ADDR | unix.PERF_SAMPLE_ID |
		unix.PERF_SAMPLE_CPU | unix.PERF_SAMPLE_PERIOD | unix.PERF_SAMPLE_READ | unix.PERF_SAMPLE_CALLCHAIN | unix.PERF_SAMPLE_RAW |
		unix.PERF_SAMPLE_BRANCH_STACK | unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
	Read_format: unix.PERF_FORMAT_GROUP | unix.PERF_FORMAT_ID, Sample_regs_user: 1<<7 | 1<<8, Bits: unix.PerfBitSampleIDAll,
}

var wholeSample = []uint64{
	0xa0, 8<<32 | 7, 1000, 0xdead, 55, 3, 99,
	2, 0, 0, 0, 0, // Two counts with their ids.
	4, kernelMark, 0xa0, userMark, 0xb0,
	4,          // Four raw bytes.
	1, 0, 0, 0, // One branch.
	2, 0x7000, 0xb0,
	16, 0x11, 0x22, 8, // Room for two words of stack, of which one is used.
}

func TestSampleWithEveryField(t *testing.T) {
	var r Record
	data := build(Sample, wholeSample...)
	if err := everything.Decode(data, &r); err != nil {
		t.Fatal(err)
	}
	regs := r.User.Decode(arch.AMD64)
	id, _ := everything.EventID(data)
	switch {
	case r.Origin != Origin{PID: 7, TID: 8, Time: 1000, ID: 55, CPU: 3} || r.Period != 99 || id != 55:
		t.Fatalf("got %+v", r)
	case !slices.Equal(r.Chain.AppendKernel(nil), []uint64{0xa0}) || !slices.Equal(r.Chain.AppendUser(nil), []uint64{0xb0}):
		t.Fatalf("the chain is %x", r.Chain)
	case regs.Value(arch.AMD64.SP) != 0x7000 || regs.Value(arch.AMD64.PC) != 0xb0 || len(r.Copy) != 8 || r.Copy[0] != 0x11 || r.Full:
		t.Fatalf("got %+v and the stack %x", regs, r.Copy)
	}
}

func TestShortSampleIsDamaged(t *testing.T) {
	for words := range len(wholeSample) {
		if err := everything.Decode(build(Sample, wholeSample[:words]...), &Record{}); !errors.Is(err, ErrDamaged) {
			t.Errorf("%d words give %v", words, err)
		}
	}
}

// The numbers are those of each architecture's asm/perf_regs.h.
func TestRegistersOfEachArchitecture(t *testing.T) {
	for _, test := range []struct {
		kernel, process *arch.Arch
		pc, sp, fp      uint64
	}{
		{arch.AMD64, arch.AMD64, 8, 7, 6}, {arch.AMD64, arch.I386, 8, 7, 6}, {arch.I386, arch.I386, 8, 7, 6},
		{arch.ARM64, arch.ARM64, 32, 31, 29}, {arch.ARM64, arch.ARM, 32, 31, 11}, {arch.ARM, arch.ARM, 15, 13, 11},
	} {
		saved := Registers{mask: RegisterMask(test.kernel)}
		for number := range uint64(64) {
			if saved.mask&(1<<number) != 0 {
				saved.values = binary.LittleEndian.AppendUint64(saved.values, number)
			}
		}
		a := test.process
		if regs := saved.Decode(a); regs.Value(a.PC) != test.pc || regs.Value(a.SP) != test.sp || regs.Value(a.FP) != test.fp {
			t.Errorf("%s on %s: got %+v", a.Name, test.kernel.Name, regs)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(everything.Sample_type, everything.Read_format, build(Sample, wholeSample...))
	f.Add(everything.Sample_type, uint64(0), build(Mmap2, make([]uint64, 14)...))
	f.Fuzz(func(t *testing.T, fields, counts uint64, data []byte) {
		attr := everything
		attr.Sample_type = fields
		attr.Read_format = counts
		attr.EventID(data)
		var r Record
		if attr.Decode(data, &r) != nil {
			return
		}
		r.User.Decode(arch.ARM)
		if len(r.Copy)+8*len(r.Chain.AppendUser(nil)) > len(data) {
			t.Fatalf("%d bytes hold %+v", len(data), r)
		}
	})
}
