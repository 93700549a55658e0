package target

import (
	"slices"

	"gostack/internal/runtimes"
)

// NeedsHold reports whether a runtime has frames that can only be read from a
// held thread. Any capture may make it true, since a runtime may be in a library.
func (t *Target) NeedsHold() bool { return slices.ContainsFunc(t.runtimes, runtimes.Runtime.NeedsHold) }
