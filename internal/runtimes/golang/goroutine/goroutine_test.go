package goroutine

import (
	"context"
	"os"
	"reflect"
	"runtime/pprof"
	"slices"
	"testing"

	"gostack/internal/arch"
	"gostack/internal/format/elffile"
	"gostack/internal/format/pclntab"
	"gostack/internal/procfs"
	"gostack/internal/source"
)

// self is the test's own process, with one labelled goroutine in it.
func self(t testing.TB) Program {
	t.Helper()
	started := make(chan bool)
	go pprof.Do(t.Context(), pprof.Labels("who", "me"), func(ctx context.Context) { started <- true; <-ctx.Done() })
	<-started
	data, _ := os.ReadFile("/proc/self/exe")
	file, _ := elffile.Parse(data)
	table, err := pclntab.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		t.Fatal(err)
	}
	known, _ := table.Named("gostack/internal/runtimes/golang/goroutine.self")
	mappings := source.ParseMaps([]byte(procfs.Root.Text("/proc/self/maps")))
	return Program{
		Arch: arch.ForELF(file.Machine, file.Word), File: file, Table: table, Bias: uint64(reflect.ValueOf(self).Pointer()) - known.Start,
		Mappings: func() source.Mappings { return mappings },
		Read: func(p []byte, addr uint64) int {
			n, _ := memory.ReadAt(p, int64(addr))
			return n
		},
	}
}

func TestOwnGoroutinesAreFound(t *testing.T) {
	r, err := Open(self(t))
	if err != nil {
		t.Fatal(err)
	}
	all := r.ReadBatch(r.List())
	if !slices.ContainsFunc(all, func(g Reading) bool { return g.Labels["who"] == "me" }) || all[0].ID != 1 || len(r.Threads()) < 2 {
		t.Fatalf("got %d goroutines and threads %v", len(all), r.Threads())
	}
}

// This package's own lists are in the test's data, and must not pass for the runtime's.
func TestOwnWaitReasonIsTheRuntimes(t *testing.T) {
	r, err := Open(self(t))
	if err != nil {
		t.Fatal(err)
	}
	// The main goroutine receives from this test, and may not have parked yet.
	state := "running"
	for state == "running" || state == "runnable" {
		state = r.State(&r.ReadBatch(r.List())[0].G)
	}
	if state != "chan receive" {
		t.Fatalf("the main goroutine is in %q", state)
	}
}

// FuzzRuntime lets the target lie: it overwrites part of some reads.
func FuzzRuntime(f *testing.F) {
	honest := self(f)
	f.Add(uint16(0), uint8(1), uint16(0), []byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff})
	f.Add(uint16(300), uint8(3), uint16(8), []byte{0xff, 0xff, 0xff})
	f.Add(uint16(900), uint8(2), uint16(64), []byte{1})
	f.Fuzz(func(t *testing.T, first uint16, every uint8, offset uint16, patch []byte) {
		lying, reads := honest, 0
		lying.Read = func(p []byte, addr uint64) int {
			n := honest.Read(p, addr)
			if reads++; reads > int(first) && reads%(int(every)+1) == 0 && n > 0 {
				copy(p[int(offset)%n:n], patch)
			}
			return n
		}
		r, err := Open(lying)
		if err != nil {
			return
		}
		list := r.List()
		for _, g := range r.ReadBatch(list[:min(len(list), BatchSize)]) {
			if len(r.State(&g.G)) > maxText+20 || len(g.Labels) > maxLabels || len(g.stack) > topOfStack {
				t.Fatalf("got %+v", g)
			}
		}
		c := source.NewCopy(r.Arch.Word)
		for id, m := range r.Threads() {
			c.Open(lying.Read, lying.Mappings())
			r.Follow(c, m, 0)
			r.Current(c, m, id)
		}
	})
}
