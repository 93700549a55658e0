package testbed

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"gostack/internal/procfs"
	"gostack/stack"
)

var (
	disguiseOnce sync.Once
	errDisguise  error
)

// HideLibcDebugFile makes all programs that start from now on use DisguisedLibc.
func HideLibcDebugFile(t testing.TB) {
	t.Helper()
	Check(t, os.Setenv("LD_LIBRARY_PATH", DisguisedLibc(t)))
}

// DisguisedLibc returns a directory that has a copy of libc with another build
// id. No debug file matches that, as on a production host.
func DisguisedLibc(t testing.TB) string {
	t.Helper()
	libc := strings.TrimSpace(Output(t, "gcc", "-print-file-name=libc.so.6"))
	dir := filepath.Join(Dir, "libc")
	disguiseOnce.Do(func() { errDisguise = disguise(libc, dir) })
	Check(t, errDisguise)
	return dir
}

func disguise(library, dir string) error {
	data, err := os.ReadFile(library)
	if err != nil {
		return err
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return err
	}
	if note := file.Section(".note.gnu.build-id"); note != nil {
		data[note.Offset+note.Size-1] ^= 0xff
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, filepath.Base(library)), data, 0o755)
}

// WantNoVerdict checks that a dump accuses nobody, nor shows a thread as the
// holder of what it waits for, nor a holder that has exited.
func WantNoVerdict(t testing.TB, s *stack.Snapshot) {
	t.Helper()
	for _, d := range slices.Concat(s.Deadlocks, s.LikelyDeadlocks) {
		t.Fatalf("a false verdict: %s", d.Summary)
	}
	for _, p := range s.Processes {
		for _, thread := range p.Threads {
			w := thread.Wait
			if w != nil && (w.ExitedHolder != 0 || slices.ContainsFunc(w.Holders, func(h stack.Party) bool { return h.TID == thread.TID })) {
				t.Fatalf("LWP %d waits for %s", thread.TID, w.Object)
			}
		}
	}
}

// Contended names the programs that StartContended knows.
var Contended = []string{"turns", "contention", "mutex", "churn", "condition", "converse"}

// StartContended starts a healthy program whose threads or processes keep
// waiting for each other.
func StartContended(t testing.TB, name string) *Program {
	t.Helper()
	HideLibcDebugFile(t)
	fixture := "healthy.c"
	switch name {
	case "turns":
		fixture = "turns.c"
	case "contention":
		fixture = "stuck.c"
	}
	return Start(t, Compile(t, "gcc", fixture, "-O2"), name, TempDir(t))
}

// CountHolders returns how many of a dump's waits have a holder.
func CountHolders(s *stack.Snapshot) int {
	n := 0
	for _, p := range s.Processes {
		for _, thread := range p.Threads {
			if thread.Wait != nil && len(thread.Wait.Holders) > 0 {
				n++
			}
		}
	}
	return n
}

// WantEveryWait runs a build of stuck.c, and checks the words of one wait of each kind.
func WantEveryWait(t testing.TB, program string) {
	t.Helper()
	dir := TempDir(t)
	target := Launch(t, exec.Command(program, "waits", dir))
	address := `127\.0\.0\.1:` + target.Expect("port")
	AwaitAsleep(t, target.PID, 0)
	first := Dump(t, target.ID())
	peer := fmt.Sprintf(`process %d "peer"`, procfs.ChildrenOf(target.PID)[0])
	for name, want := range map[string]string{
		"sleep":     `clock_nanosleep: a sleep( of 1h0m0s)?`,
		"join":      fmt.Sprintf(`futex: the exit of LWP %d`, Thread(t, first, "sleep").TID),
		"mutex":     `futex: mutex left, held by LWP ` + target.ID(),
		"timed":     `futex: mutex left, held by LWP ` + target.ID(),
		"condition": `futex: condition variable condition`,
		"semaphore": `futex: (semaphore|word) tokens`,
		"pipe":      `read: data in pipe \d+, written by ` + peer,
		"unix":      `read: Unix socket \d+(, connected to ` + peer + `)?`,
		"tcp":       `p?poll: TCP socket from 127\.0\.0\.1:\d+ to ` + address,
		"accept":    `accept4?: TCP socket listening on ` + address,
		"child":     `wait4: the exit of ` + peer,
		"file":      `flock: the lock on ` + dir + `/a, held by ` + peer,
		"fifo":      `openat: file fifo`,
	} {
		w := Thread(t, first, name).Wait
		if w == nil || !regexp.MustCompile("^"+want+"$").MatchString(w.Syscall+": "+w.Object) || w.Timed != slices.Contains([]string{"sleep", "timed", "tcp"}, name) {
			t.Errorf("%s waits on %+v, want %s", name, w, want)
		}
	}
	// The first dump has turned each timed wait into restart_syscall.
	AwaitAsleep(t, target.PID, 0)
	second := Snapshot(t, target.ID())
	for i, thread := range second.Processes[0].Threads {
		if !reflect.DeepEqual(thread.Wait, first.Threads[i].Wait) {
			t.Errorf("%s waits on %+v, and before on %+v", thread.Name, thread.Wait, first.Threads[i].Wait)
		}
	}
	if len(second.Deadlocks) > 0 {
		t.Errorf("got %+v", second.Deadlocks)
	}
}

// WantVerdict checks for one proved deadlock, whose summary matches a pattern.
func WantVerdict(t testing.TB, s *stack.Snapshot, want string) {
	t.Helper()
	if len(s.Deadlocks) != 1 || !regexp.MustCompile("^"+want+"$").MatchString(s.Deadlocks[0].Summary) {
		t.Fatalf("got %+v\nwant %s", s.Deadlocks, want)
	}
}

// Cycle returns a pattern for the verdict on two threads that wait for each other.
// forward and back are the words before each holder. A verdict starts with the
// lower id, which is the younger thread's once ids have wrapped around.
func Cycle(one int, forward string, other int, back string) string {
	if other < one {
		return Cycle(other, back, one, forward)
	}
	return fmt.Sprintf("LWP %d waits for %s LWP %d, which waits for %s LWP %[1]d", one, forward, other, back)
}

// WantMutexCycle checks for the deadlock of stuck.c's threads "one" and "two".
func WantMutexCycle(t testing.TB, s *stack.Snapshot, left, right string) {
	t.Helper()
	one, two := Thread(t, s.Processes[0], "one").TID, Thread(t, s.Processes[0], "two").TID
	WantVerdict(t, s, Cycle(one, "mutex "+right+", held by", two, "mutex "+left+", held by"))
	if parties := s.Deadlocks[0].Parties; len(parties) != 2 || parties[0].TID != min(one, two) || parties[0].Holder.TID != max(one, two) {
		t.Fatalf("got %+v", parties)
	}
}
