package trigger

import (
	"os/exec"
	"testing"
	"time"

	"gostack/internal/sampler/history"
	"gostack/stack"
)

func TestExitJustBeforeTheRecorderIsEndedIsSaved(t *testing.T) {
	target := exec.Command("sleep", "600")
	if err := target.Start(); err != nil {
		t.Fatal(err)
	}
	pid := target.Process.Pid
	w := NewWatch(history.New(time.Second), Options{Targets: []int{pid}, AtExit: true, Dump: func() *stack.Snapshot { return nil }})
	w.Update(0)
	early := w.Pending()
	_ = target.Process.Kill()
	_ = target.Wait()
	// Neither the sampler nor Update has had its next look.
	incident := w.Finish(time.Millisecond, false)
	if early || incident == nil || incident.Cause != stack.CauseExit || incident.Subject.PID != pid {
		t.Fatalf("want the exit of %d, and nothing before it; got %+v, and one before: %v", pid, incident, early)
	}
}
