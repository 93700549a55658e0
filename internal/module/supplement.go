package module

import (
	"fmt"
	"path"

	"gostack/internal/module/debuginfod"
)

// Supplement returns the dwz file that a debug object shares with others, or
// nil. The error says if it names one that is missing.
func (f *File) Supplement(debug *Object) (*Object, error) {
	link, linked := debug.Supplement()
	if !linked {
		return nil, nil
	}
	name := link.Path
	if !path.IsAbs(name) && debug.OnDisk() {
		name = path.Join(path.Dir(debug.pathFor(f)), name)
	}
	accept := func(o *Object) bool { return o.BuildID == link.ID }
	if o := f.Companion(name, accept); o != nil {
		return o, nil
	}
	if o := f.byBuildID(link.ID, accept); o != nil {
		return o, nil
	}
	if o := f.fetch(link.ID, debuginfod.DebugInfo, name); o != nil {
		return o, nil
	}
	return nil, fmt.Errorf("its shared debug file %s is missing, so some inlined calls have no name", name)
}
