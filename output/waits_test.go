package output

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"gostack/stack"
)

func snapshotText(t *testing.T, s *stack.Snapshot) string {
	t.Helper()
	var text bytes.Buffer
	if err := Text(&text, s, TextOptions{}); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestWaitsOfAnOldDumpPrintAsTheyDid(t *testing.T) {
	for saved, want := range map[string]string{
		`{"syscall":"clock_nanosleep","object":"a sleep of 1s","timed":true}`:                              "in clock_nanosleep: a sleep of 1s\n",
		`{"syscall":"poll","object":"a sleep","timed":true}`:                                               "in poll: a sleep\n",
		`{"syscall":"futex","object":"mutex m, held by LWP 2","holders":[{"pid":1,"tid":2}],"timed":true}`: "in futex: mutex m, held by LWP 2, with a timeout\n",
		`{"syscall":"sync","wchan":"sync_inodes"}`:                                                         "in sync (at sync_inodes in the kernel)\n",
	} {
		thread := &stack.Thread{State: "sleeping"}
		if err := json.Unmarshal([]byte(saved), &thread.Wait); err != nil {
			t.Fatal(err)
		}
		if text := snapshotText(t, &stack.Snapshot{Processes: []*stack.Process{{PID: 1, Threads: []*stack.Thread{thread}}}}); !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func TestLikelyDeadlockIsSavedWithItsWords(t *testing.T) {
	mutex := stack.Resource{Kind: stack.WaitMutex, Type: "sync.Mutex", Variable: "main.mu"}
	holder := stack.Party{PID: 1, Goroutine: 7, Probable: true}
	s := &stack.Snapshot{
		Processes:       []*stack.Process{{PID: 1, Goroutines: []*stack.Goroutine{{IDs: []uint64{7}, Wait: &stack.Wait{Resource: mutex, Holders: []stack.Party{holder}}}}}},
		LikelyDeadlocks: []stack.Deadlock{{Kind: stack.Cycle, Parties: []stack.Waiter{{Party: stack.Party{PID: 1, Goroutine: 7}, Resource: &mutex, Holder: holder}}}},
	}
	const object = "sync.Mutex main.mu, probably held by goroutine 7"
	text := snapshotText(t, s)
	if !strings.Contains(text, "\nLikely deadlock: goroutine 7 waits for "+object+"\n") {
		t.Errorf("got:\n%s", text)
	}
	var saved bytes.Buffer
	if err := JSON(&saved, s); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"deadlocks":[],`, `"summary":"goroutine 7 waits for ` + object, `"waits_for":"sync.Mutex main.mu"`, `"object":"` + object} {
		if !strings.Contains(saved.String(), want) {
			t.Errorf("want %s in %s", want, &saved)
		}
	}
	var read stack.Snapshot
	if err := json.Unmarshal(saved.Bytes(), &read); err != nil || snapshotText(t, &read) != text {
		t.Errorf("it reads back as another dump (%v)", err)
	}
}
