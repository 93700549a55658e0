package waits

import (
	"strconv"
	"strings"

	"gostack/internal/procfs"
	"gostack/stack"
)

func (a *Analysis) processName(pid int) string {
	if p := a.processes[pid]; p != nil {
		return p.Name
	}
	return procfs.Root.Text(procfs.Path(pid, "comm"))
}

func (a *Analysis) child(p *Process, t *Thread, w *wait) {
	const anyChild, onePID, onePIDFD = 0, 1, 3
	wanted := int(int32(t.Call.Args[0]))
	if t.Call.Name == "waitid" {
		switch id := int(int32(t.Call.Args[1])); wanted {
		case onePID:
			wanted = id
		case onePIDFD:
			if p.live != nil {
				pid := int(procfs.Fields(p.live.Tasks.Text(fdPath(t.TID, "fdinfo", id))).Number("Pid"))
				a.held(w, p, "the exit", " of ", []stack.Party{{PID: pid}})
				return
			}
			fallthrough
		default:
			wanted = anyChild
		}
	}
	if p.live == nil {
		if w.Object = "the exit of a child"; wanted > 0 {
			w.Object = "the exit of process " + strconv.Itoa(wanted)
		}
		return
	}
	var children []stack.Party
	for _, pid := range procfs.ChildrenOf(p.PID) {
		if wanted <= 0 || pid == wanted && !p.live.Nested() || p.live.Nested() && p.knowsAs(pid, wanted) {
			children = append(children, stack.Party{PID: pid})
		}
	}
	if wanted > 0 || len(children) == 1 {
		a.held(w, p, "the exit", " of ", children)
	} else {
		a.held(w, p, "the exit of a child", ", one of ", children)
	}
	// Another thread could start a child that ends a wait for any.
	w.exclusive = w.exclusive && (wanted > 0 || p.live.Stat.Threads == 1)
}

// knowsAs reports whether a child has an id in the process's own namespace.
func (p *Process) knowsAs(child, id int) bool {
	level := len(strings.Fields(p.live.Dir.Status().Get("NSpid"))) - 1
	ids := strings.Fields(procfs.Fields(procfs.Root.Text(procfs.Path(child, "status"))).Get("NSpid"))
	return level >= 0 && level < len(ids) && ids[level] == strconv.Itoa(id)
}
