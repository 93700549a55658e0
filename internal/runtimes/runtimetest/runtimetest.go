// Package runtimetest tests and fuzzes a runtime's reader with no process. It
// records one dump of a real program, and then dumps the recording as often as
// needed. It is no part of the product.
package runtimetest

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"gostack/internal/dump"
	"gostack/internal/format/elffile"
	"gostack/internal/runtimes/all"
	"gostack/internal/source"
	"gostack/internal/source/gauges"
	"gostack/internal/source/live"
	"gostack/internal/source/replay"
	"gostack/internal/target"
	"gostack/stack"
	"gostack/symbols"
	"gostack/walk"
)

// patience is far more than a dump takes. One that needs it has met a loop without a bound.
const patience = 2 * time.Minute

var request = dump.Request{Sample: gauges.Set{Thread: true}}

// A Result is a dump with what it would have said on standard error.
type Result struct {
	*stack.Snapshot
	Warnings []string
}

// take runs one dump, and fails the test if that hangs, fails or meets a bug.
func take(t testing.TB, open source.Opener, run func(context.Context, *target.Session) (*stack.Snapshot, []dump.Failure)) Result {
	t.Helper()
	var result Result
	options := target.Options{Open: open, Runtimes: all.Plugs(), Walk: walk.Options{Depth: 1024}, Symbols: symbols.Options{NoLines: true}}
	session := target.NewSession(options, func(message string) { result.Warnings = append(result.Warnings, message) })
	defer session.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()

	snapshot, failures := run(ctx, session)
	if ctx.Err() != nil || len(failures) > 0 {
		t.Fatalf("the dump hung or failed: %v %v", ctx.Err(), failures)
	}
	result.Snapshot = snapshot
	for _, message := range append(result.Warnings, snapshot.Processes[0].Notes...) {
		if strings.Contains(message, elffile.ErrBug.Error()) {
			t.Fatal(message)
		}
	}
	return result
}

// Record dumps a live process, which should stand still, and returns what was read of it.
func Record(t testing.TB, pid int) (*replay.Recording, Result) {
	t.Helper()
	var recording *replay.Recording
	open := func(pid int) (source.Image, error) {
		image, err := live.OpenImage(pid)
		if err == nil {
			image, recording = replay.Record(image)
		}
		return image, err
	}
	result := take(t, open, func(ctx context.Context, session *target.Session) (*stack.Snapshot, []dump.Failure) {
		return dump.Live(ctx, session, []int{pid}, request)
	})
	return recording, result
}

// Replay dumps a recording, as the process with its lowest thread id.
func Replay(t testing.TB, recording *replay.Recording) Result {
	t.Helper()
	image := recording.Image()
	tids, _ := image.Threads.TIDs() // A recording cannot fail to list them.
	return take(t, nil, func(ctx context.Context, session *target.Session) (*stack.Snapshot, []dump.Failure) {
		return dump.Image(ctx, session, image, stack.Process{PID: tids[0]}, request)
	})
}

// Fuzz dumps damaged copies of a recording, and gives each result to check,
// unless that is nil. No dump may hang, fail or panic. Without -fuzz it runs
// some fixed seeds.
func Fuzz(f *testing.F, recording *replay.Recording, check func(*testing.T, Result)) {
	const seeds, seedSize = 40, 300
	random := rand.NewChaCha8([32]byte{})
	for range seeds {
		edits := make([]byte, seedSize)
		_, _ = random.Read(edits) // It never fails.
		f.Add(edits)
	}
	f.Fuzz(func(t *testing.T, edits []byte) {
		result := Replay(t, recording.Damaged(edits))
		if check != nil {
			check(t, result)
		}
	})
}
