package cpython

import (
	"strings"

	"gostack/internal/source"
)

type blocked struct{}
type survey struct{}

func (m *memory) readBlocked(*source.Thread, threadState, []frame) blocked { return blocked{} }
func (r *reading) mayBeTakingGIL() bool                                    { return false }
func (f *frame) in(file string) bool                                       { return strings.HasSuffix(f.code.file, "/"+file) }
