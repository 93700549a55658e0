package walk

import (
	"slices"
	"testing"

	"gostack/internal/arch"
	"gostack/internal/cfi"
	"gostack/stack"
)

func TestStepsHaveTheirStackAddresses(t *testing.T) {
	for _, a := range arch.All {
		t.Run(a.Name, func(t *testing.T) {
			word := uint64(a.Word)
			memory := words{0x8000: 0x8040, 0x8000 + word: 0x1100, 0x8040: 0, 0x8040 + word: 0x1200}
			w := New(a, program{}, Options{Unwind: FramePointers})
			got, _ := w.Walk(nil, Start{Regs: registers(a, 0x1010, 0x7000, 0x8000), Returning: true, Memory: memory})
			want := []Step{
				{PC: 0x1010, FoundBy: stack.ByRegisters, SP: 0x7000, FP: 0x8000},
				{PC: 0x1100, FoundBy: stack.ByFramePointer, SP: 0x8000 + 2*word, FP: 0x8040},
				{PC: 0x1200, FoundBy: stack.ByFramePointer, SP: 0x8040 + 2*word},
			}
			if !slices.Equal(got, want) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		})
	}
}

func TestGuideLeadsThroughGeneratedCode(t *testing.T) {
	a := arch.AMD64
	code := program{rows: map[uint64]*cfi.Row{
		0x1100: {CFA: cfi.Register(a.SP, 8), Return: cfi.Slot(-8), From: stack.ByCFI},
		0x1300: {Return: cfi.Rule{Kind: cfi.Undefined}},
	}, text: map[uint64]string{0x130e: "\xff\xd0", 0x131e: "\xff\xd0"}}
	// The generated code at 0x1210 has a frame of 32 bytes, and a frame pointer that skips its caller.
	memory := words{0x7000: 0x1210, 0x7020: 0x1310, 0x8000: 0, 0x8008: 0x1320}
	pop := func(regs *arch.Regs) {
		sp := regs.Value(a.SP)
		regs.Set(a.PC, memory[sp+24])
		regs.Set(a.SP, sp+32)
	}
	for name, c := range map[string]struct {
		change func(*arch.Regs)
		answer Crossing
		want   []uint64
		last   stack.Method
		end    stack.End
	}{
		"the caller":         {pop, CallerFrame, []uint64{0x1310}, stack.ByRuntime, stack.Complete},
		"not mine":           {pop, NotMine, []uint64{0x1320}, stack.ByFramePointer, stack.Complete},
		"outermost":          {pop, Outermost, nil, stack.ByCFI, stack.Complete},
		"mine, but lost":     {pop, Lost, nil, stack.ByCFI, stack.NoUnwindInfo},
		"the same frame":     {func(*arch.Regs) {}, CallerFrame, nil, stack.ByCFI, stack.NoProgress},
		"a caller has no sp": {func(r *arch.Regs) { r.Forget(a.SP) }, CallerFrame, nil, stack.ByCFI, stack.MissingRegister},
	} {
		t.Run(name, func(t *testing.T) {
			guide := func(regs *arch.Regs, exact bool, _ Memory) Crossing {
				if pc := regs.Value(a.PC); pc != 0x1210 || exact {
					t.Errorf("asked about %#x, exact %v", pc, exact)
				}
				c.change(regs)
				return c.answer
			}
			steps, end := New(a, code, Options{}).Walk(nil, Start{Regs: registers(a, 0x1100, 0x7000, 0x8000), Memory: memory, Guide: guide})
			if !slices.Equal(pcs(steps), append([]uint64{0x1100, 0x1210}, c.want...)) || steps[len(steps)-1].FoundBy != c.last || end != c.end {
				t.Fatalf("got %+v, %s", steps, end)
			}
		})
	}
}
