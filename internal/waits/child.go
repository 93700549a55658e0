package waits

import (
	"golang.org/x/sys/unix"

	"gostack/stack"
)

func (a *Analysis) child(p *Process, t *Thread) *wait {
	args := t.Call.Args
	// wanted is a child's id in the process's namespace, unless any child will do.
	wanted, options := int(int32(args[0])), args[2]
	if t.Call.Name == "waitid" {
		idType, id := wanted, int(int32(args[1]))
		wanted, options = 0, args[3]
		switch {
		case idType == unix.P_PID:
			wanted = id
		case idType == unix.P_PIDFD && a.kernel != nil:
			if pid := a.facts.info(Descriptor{p.PID, t.TID, id}).Process; pid > 0 {
				return a.childWait(p, stack.WaitExit, []int{pid})
			}
		}
	}
	if wanted > 0 {
		return a.oneChild(p, wanted)
	}
	if a.kernel == nil {
		return on(stack.Resource{Kind: stack.WaitAnyChild})
	}
	children := a.facts.children(p.PID)
	kind := stack.WaitAnyChild
	if len(children.pids) == 1 && children.complete {
		kind = stack.WaitExit
	}
	w := a.childWait(p, kind, children.pids)
	// Another thread could start a child, and a tracer also waits for processes
	// that are not its children.
	mayTrace := options&(unix.WALL|unix.WCLONE) != 0
	w.exclusive = w.exclusive && children.complete && !mayTrace && a.facts.status(p.PID).Threads == 1
	return w
}

// oneChild describes a wait for the child that a process knows by an id.
func (a *Analysis) oneChild(p *Process, id int) *wait {
	if a.kernel != nil {
		if pid := a.facts.childIDs(p.PID)[id]; pid != 0 {
			return a.childWait(p, stack.WaitExit, []int{pid})
		}
	}
	return on(stack.Resource{Kind: stack.WaitExit, ID: id})
}

func (a *Analysis) childWait(p *Process, kind stack.WaitKind, children []int) *wait {
	w := heldBy(stack.Resource{Kind: kind}, a.parties(children)...)
	w.doubt = func() Doubt {
		// The exit of a child that is not waited for runs a handler of SIGCHLD.
		status := a.facts.status(p.PID)
		if status.mayWake() || status.catches(unix.SIGCHLD) && a.facts.children(p.PID).mayExceed(len(children)) {
			return GraveDoubt
		}
		return NoDoubt
	}
	return w
}

// childIDs maps the ids by which a process knows its children to ours.
func (f *facts) childIDs(pid int) map[int]int {
	return remember(f.offspring, pid, func() map[int]int {
		level := len(f.status(pid).IDs) - 1
		ids := map[int]int{}
		for _, child := range f.children(pid).pids {
			if level <= 0 {
				ids[child] = child
			} else if inner := f.status(child).IDs; level < len(inner) {
				ids[inner[level]] = child
			}
		}
		return ids
	})
}
