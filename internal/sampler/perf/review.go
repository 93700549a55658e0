package perf

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
)

// This file notices where the records fall short, and asks /proc or the poller.

// findDead lists, now and then, the processes that have exited. Their last record
// is in a ring by now, unless it came on a CPU that was offline at the start.
func (r *run) findDead() []int {
	if time.Now().Before(r.checkDue) {
		return nil
	}
	r.checkDue = time.Now().Add(time.Second)
	return slices.DeleteFunc(r.converter.PIDs(), func(pid int) bool { return !errors.Is(unix.Kill(pid, 0), unix.ESRCH) })
}

// held is told of a process whose runtime needs held threads.
func (r *run) held(pid int, runtime string) (keep bool) {
	if !r.Yield {
		r.poller.Note(fmt.Sprintf("perf samples of %s lack what only a stopped thread shows: its labels, its task, and in some languages its frames", runtime))
		return true
	}
	if r.obstacle == nil {
		r.obstacle = needsHold(pid, runtime)
	}
	return false
}

// review makes up for what the records cannot tell.
func (r *run) review(ctx context.Context) {
	ended := r.ended
	r.ended = nil
	for _, pid := range ended {
		r.host.forget(pid)
		// The kernel takes the events from a process that gains rights at execve.
		if stat, err := procfs.Root.Stat(procfs.Path(pid, "stat")); err == nil && !stat.Exiting() && !r.converter.Has(pid) {
			r.follow(ctx, pid)
		}
	}
	if r.confused {
		r.confused = false
		r.relist(ctx)
	}
	if len(ended) > 0 {
		r.poller.Keep(r.converter.Has)
	}
	// A few copies are short only because a page of the stack had yet to be touched.
	const fewCuts, smallShare = 5, 20
	cuts, copies := r.converter.Cuts()
	if r.Yield && r.obstacle == nil && cuts >= fewCuts && cuts*smallShare > copies {
		r.obstacle = errors.New("many stacks go beyond what a perf sample copies")
	}
}

func (r *run) follow(ctx context.Context, pid int) {
	if err := r.attach(ctx, pid, false); err != nil {
		r.poller.Note(fmt.Sprintf("cannot follow %d: %v", pid, err))
		return
	}
	r.events.setPace(r.pace.fast)
	if listing := r.list(ctx, pid); listing != nil {
		r.converter.Describe(listing)
	}
}

// relist asks /proc for what the lost records would have told.
func (r *run) relist(ctx context.Context) {
	r.poller.Note("the targets changed faster than gostack could follow, so some samples may be missing or misplaced")
	pids := r.converter.PIDs()
	if r.Tree {
		pids = append(pids, procfs.Descendants(pids...)...)
	}
	for _, pid := range pids {
		if listing := r.list(ctx, pid); listing != nil {
			r.converter.Describe(listing)
		} else {
			r.converter.Drop(pid)
		}
	}
}
