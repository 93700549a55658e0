package golang_test

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gostack/internal/runtimes/runtimetest"
	"gostack/internal/source/replay"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

func sender(t *testing.T, p *stack.Process) *stack.Goroutine {
	t.Helper()
	i := slices.IndexFunc(p.Goroutines, func(g *stack.Goroutine) bool { return tb.HasChain(g.Frames, "main.send") })
	if i < 0 {
		t.Fatalf("the sender is missing from %v", ownStacks(p))
	}
	return p.Goroutines[i]
}

func word(value uint64) []byte { return binary.LittleEndian.AppendUint64(nil, value) }

// sudogOf finds the only goroutine in a channel's queue of senders, which is
// the one place where the channel has two equal pointers in a row.
func sudogOf(t *testing.T, recording *replay.Recording, channel uint64) (sudog, channelAt uint64) {
	t.Helper()
	data := make([]byte, 96)
	recording.ReadAt(data, channel)
	for at := 0; at+16 <= len(data) && sudog == 0; at += 8 {
		if bytes.Equal(data[at:at+8], data[at+8:at+16]) {
			sudog = binary.LittleEndian.Uint64(data[at:])
		}
	}
	recording.ReadAt(data, sudog)
	at := bytes.Index(data, word(channel))
	if at < 0 {
		t.Fatalf("the channel at %#x has no sender", channel)
	}
	return sudog, sudog + uint64(at)
}

func TestDamagedWaitsGiveANoteAndThePlainStacks(t *testing.T) {
	if reflect.TypeFor[uintptr]().Size() != 8 {
		tb.Unsupported(t, "a 64-bit machine")
	}
	recording, live := recordParked(t)
	channel := uint64(sender(t, live.Processes[0]).Wait.Address)
	sudog, channelAt := sudogOf(t, recording, channel)
	// A sudog starts with its goroutine, and ends with waitlink, waittail and its channel.
	for name, damage := range map[string]struct{ addr, value uint64 }{
		"a cycle of sudogs":         {channelAt - 16, sudog},
		"a sudog that is nowhere":   {channelAt - 16, 8},
		"another goroutine's sudog": {sudog, 8},
		"an absurd length":          {channel, 1 << 60},
	} {
		original := make([]byte, 8)
		recording.ReadAt(original, damage.addr)
		recording.Write(damage.addr, word(damage.value))
		p := runtimetest.Replay(t, recording).Processes[0]
		recording.Write(damage.addr, original)

		if wait := sender(t, p).Wait; wait != nil || !strings.Contains(strings.Join(p.Notes, "\n"), "is damaged") {
			t.Errorf("%s gives the wait %+v and the notes %q", name, wait, p.Notes)
		}
		if !reflect.DeepEqual(ownStacks(p), ownStacks(live.Processes[0])) {
			t.Errorf("%s changes the stacks to %v", name, ownStacks(p))
		}
	}
}

func FuzzDamagedLocks(f *testing.F) {
	program := tb.StartAsleep(f, tb.GoBuild{}.Build(f, "knots"))
	recording, _ := runtimetest.Record(f, program.PID)
	runtimetest.Fuzz(f, recording, nil)
}
