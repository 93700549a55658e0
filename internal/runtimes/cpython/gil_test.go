package cpython

import (
	"encoding/binary"
	"testing"
)

func TestAThreadHoldsNoGILByTheStateOfOneThatItStarted(t *testing.T) {
	const interp, starter, started = 7, 100, 200
	l := &layout{word: 8}
	l.at[threadIdent] = 8
	m := (&installation{layout: l}).open(func(p []byte, _ uint64) int {
		binary.LittleEndian.PutUint64(p, interp)
		binary.LittleEndian.PutUint64(p[8:], started)
		return len(p)
	})
	g := gil{holder: pageSize}
	if g.isHeldBy(m, []threadState{{addr: pageSize, interp: interp, ident: starter}}) {
		t.Error("the thread that made the state holds the GIL")
	}
	if !g.isHeldBy(m, []threadState{{addr: pageSize, interp: interp, ident: started}}) {
		t.Error("the thread that has the state does not hold the GIL")
	}
}
