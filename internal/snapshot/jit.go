package snapshot

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"gostack/internal/runtimes/perfmap"
)

// A perfMapper is a source whose JIT may be writing a map of its code.
type perfMapper interface {
	PerfMap() (*os.File, error)
}

// jit holds the names of generated code.
type jit struct {
	wanted bool
	file   os.FileInfo
	names  perfmap.Map
	given  map[uint64]string
}

const jitHint = "generated code has no names; start node with --perf-basic-prof, or a JVM with -XX:+PreserveFramePointer " +
	"and then run \"jcmd PID Compiler.perfmap\", or python with -X perf"

// maxPerfMap bounds how much of a map is read at once: its end, which is newest.
const maxPerfMap = 256 << 20

func (t *Target) generatedName(addr uint64) string {
	j := &t.jit
	if !j.wanted {
		j.wanted, j.given = true, map[uint64]string{}
		t.readPerfMap()
	}
	name, given := j.given[addr]
	if !given {
		name = j.names.Name(addr)
		j.given[addr] = name
	}
	return name
}

func (t *Target) readPerfMap() (grew bool) {
	j := &t.jit
	mapper, ok := t.source.(perfMapper)
	if !ok {
		return false
	}
	f, err := mapper.PerfMap()
	if errors.Is(err, fs.ErrNotExist) {
		t.session.Warn(jitHint)
		return false
	}
	var info os.FileInfo
	if err == nil {
		defer f.Close()
		info, err = f.Stat()
	}
	if err != nil {
		t.session.Warn("generated code has no names: " + err.Error())
		return false
	}
	if j.file != nil && info.Size() == j.file.Size() && info.ModTime().Equal(j.file.ModTime()) {
		return false
	}
	// node appends to its map, and a JVM writes it anew.
	var last [1]byte
	_, _ = f.ReadAt(last[:], max(j.names.Offset-1, 0))
	if j.file != nil && (!os.SameFile(j.file, info) || info.Size() <= j.file.Size() || last[0] != '\n') {
		j.names = perfmap.Map{}
	}
	j.file, j.names.Offset = info, max(j.names.Offset, info.Size()-maxPerfMap)
	j.names.Read(io.NewSectionReader(f, j.names.Offset, info.Size()-j.names.Offset))
	return true
}

// Update catches up with a JIT's map, between the rounds of a profile.
func (t *Target) Update() {
	if !t.jit.wanted || !t.readPerfMap() {
		return
	}
	for addr, name := range t.jit.given {
		if t.jit.names.Name(addr) != name {
			clear(t.jit.given)
			t.forget()
			return
		}
	}
}
