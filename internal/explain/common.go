package explain

import (
	"slices"

	"gostack/stack"
)

// Narrow leaves in a wait only what is also true of another.
func Narrow(common, other *stack.Wait) {
	if common.Kind != other.Kind {
		// Only the waits for files get their kinds after they are grouped.
		common.Kind = stack.WaitDescriptor
	}
	if common.Address != other.Address {
		common.Address = 0
		common.Variable = ""
		common.Offset = 0
		common.Length = 0
		common.Capacity = 0
		common.Count = 0
	}
	keepIfEqual(&common.Type, other.Type)
	keepIfEqual(&common.Protocol, other.Protocol)
	keepIfEqual(&common.Local, other.Local)
	keepIfEqual(&common.Remote, other.Remote)
	common.Timed = common.Timed && other.Timed
	narrowTime(common, other)

	alike := func(a, b stack.Wait) bool { return a.Kind == b.Kind && a.Type == b.Type }
	if common.Unlisted != other.Unlisted || !slices.EqualFunc(common.Cases, other.Cases, alike) {
		common.Cases = nil
		common.Unlisted = 0
	}
	for i := range common.Cases {
		Narrow(&common.Cases[i], &other.Cases[i])
	}
}

// narrowTime makes the time that a wait has left a range that covers another's.
func narrowTime(common, other *stack.Wait) {
	most := max(common.RemainingNS, common.MostRemainingNS, other.RemainingNS, other.MostRemainingNS)
	common.RemainingNS = min(common.RemainingNS, other.RemainingNS)
	common.MostRemainingNS = 0
	if common.RemainingNS != 0 && most > common.RemainingNS {
		common.MostRemainingNS = most
	}
}

func keepIfEqual(common *string, other string) {
	if *common != other {
		*common = ""
	}
}

// commonWait returns a wait that is true of two actors or groups, which together
// wait for some number of objects. A wait for one object that is no select keeps
// that object, which is then shown as an example.
func commonWait(first, other *stack.Wait, objects int) *stack.Wait {
	common := *first
	// A saved dump has the words for the first alone.
	common.Object = ""
	if first.Objects <= 1 && first.Kind != stack.WaitSelect {
		narrowTime(&common, other)
		return &common
	}
	common.Cases = slices.Clone(first.Cases)
	Narrow(&common, other)
	common.Objects = objects
	return &common
}
