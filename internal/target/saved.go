package target

import (
	"context"
	"fmt"

	"gostack/internal/format/elffile"
	"gostack/internal/module"
	"gostack/stack"
)

// A Namer names the frames of saved files, by build id and offset.
type Namer struct {
	session *Session
	files   map[[2]string]*module.File
}

// Namer returns a Namer that looks where the session does.
func (s *Session) Namer() *Namer { return &Namer{session: s, files: map[[2]string]*module.File{}} }

// Name returns the frames that replace one without a name: it, and any that
// were inlined into it.
func (n *Namer) Name(ctx context.Context, frame stack.Frame, m *stack.Module) []stack.Frame {
	file := n.file(m)
	if file == nil {
		return []stack.Frame{frame}
	}
	start, _ := file.Extent()
	addr := start + uint64(frame.Offset)
	if !frame.Exact {
		addr--
	}
	n.session.names.Request(file, addr)
	for _, path := range n.session.WaitForNames(ctx) {
		n.session.Warn("the deadline passed before all names and lines were read from " + path)
	}
	calls := n.session.names.Calls(file, addr)
	if len(calls) == 0 {
		return []stack.Frame{frame}
	}
	return appendCalls(nil, frame, calls)
}

func (n *Namer) file(m *stack.Module) *module.File {
	key := [2]string{m.Path, m.BuildID}
	file, sought := n.files[key]
	if sought {
		return file
	}
	fault := elffile.Guard(func() { file = n.session.files.Find(m.Path, m.BuildID) })
	n.files[key] = file
	switch {
	case fault != nil:
		n.session.Warn(fmt.Sprintf("%s: %v", m.Path, fault))
	case file != nil || m.Path == "[vdso]":
	case m.BuildID == "":
		n.session.Warn(m.Path + ": it has no build id, so its frames cannot be named afterwards")
	default:
		n.session.Warn(fmt.Sprintf("%s: found no file with build id %s; some frames have no name", m.Path, m.BuildID))
	}
	return file
}
