package dump

import (
	"cmp"
	"slices"

	"gostack/internal/explain"
	"gostack/internal/runtimes"
	"gostack/internal/waits"
	"gostack/stack"
)

// absorb adds the wait of a task that has an Object to that of the group's
// first member. It returns the wait that the task is to keep: only the first has one.
func (g *taskGroup) absorb(task *runtimes.Task) *waits.RuntimeWait {
	if len(g.members) == 0 {
		g.firstObject = task.Object
		return task.Wait
	}
	if g.objects == nil && task.Object != g.firstObject {
		g.objects = map[uint64]struct{}{g.firstObject: {}}
	}
	if g.objects != nil {
		g.objects[task.Object] = struct{}{}
	}
	explain.Narrow(&g.members[0].wait.Wait, &task.Wait.Wait)
	return nil
}

// commonWait returns the wait of a group, given its members' tasks: theirs if
// they wait on one object, and otherwise what their objects have in common.
func (g *taskGroup) commonWait(tasks []*waits.Task, threads map[int]*thread) *stack.Wait {
	if g.unheld {
		common := tasks[0].Wait()
		if common != nil {
			common.Objects = len(g.objects)
		}
		return common
	}
	all := make([]*stack.Wait, len(tasks))
	for i, task := range tasks {
		all[i] = task.Wait()
		// A bare futex would add nothing to the stack.
		if t := threads[task.TID]; g.inKernel && t != nil && t.wait != nil && t.wait.Kind != "" && t.wait.Kind != stack.WaitWord {
			all[i] = t.wait
		}
		if all[i] == nil {
			return nil
		}
	}
	return commonTo(all)
}

// An objectKey tells the objects of two waits apart.
type objectKey struct {
	address    stack.Address
	inode      uint64
	descriptor int
	// child is the process whose exit is waited for.
	child int
}

func objectOf(w *stack.Wait) objectKey {
	key := objectKey{address: w.Address, inode: w.Inode}
	if w.Descriptor != nil && w.Inode == 0 {
		key.descriptor = *w.Descriptor
	}
	if w.Kind == stack.WaitExit && len(w.Holders) > 0 {
		key.child = cmp.Or(w.Holders[0].TID, w.Holders[0].PID)
	}
	return key
}

func commonTo(all []*stack.Wait) *stack.Wait {
	const mostAmong = 3
	common := *all[0]
	objects := map[objectKey]bool{}
	var among []stack.Wait
	for _, w := range all {
		if key := objectOf(w); !objects[key] {
			objects[key] = true
			if len(w.Holders) > 0 && len(among) < mostAmong {
				among = append(among, *w)
			}
		}
	}
	if len(objects) > 1 {
		common = stack.Wait{Resource: stack.Resource{
			Kind: common.Kind, Type: common.Type, Protocol: common.Protocol, Local: common.Local, Remote: common.Remote, RemainingNS: common.RemainingNS,
		}, Timed: common.Timed, Objects: len(objects), Among: among}
	}
	common.Cases = slices.Clone(common.Cases)
	for _, w := range all[1:] {
		explain.Narrow(&common, w)
	}
	return &common
}
