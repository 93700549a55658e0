package explain

import (
	"slices"

	"gostack/stack"
)

// LacksNames reports whether a dump has a frame without a name, outside the C
// library and the like. If it has none, Unnamed is empty.
func LacksNames(s *stack.Snapshot) bool {
	for _, p := range s.Processes {
		for frames := range distinctStacks(p) {
			for i := range frames {
				if f := &frames[i]; f.Function == "" && f.Module != "" && !IsRuntimeLibrary(f.Module) {
					return true
				}
			}
		}
	}
	return false
}

// Unnamed returns the modules whose debug symbols would change what the summary
// says: those with a frame that has no name, and that would be the place if it had.
func (s *Summary) Unnamed() []string {
	groups := slices.Concat(s.Crashed, s.Chain, s.Blocked, s.Running, s.Rest)
	for _, v := range s.Verdicts {
		groups = append(groups, v.Parties...)
	}
	var modules []string
	for _, g := range groups {
		if g.Place.Frame == nil || g.Bystander || g.Place.Frame.Language != "" {
			continue
		}
		for i := range g.Frames[:g.Place.index+1] {
			f := &g.Frames[i]
			telling := f.Module == g.Place.Frame.Module && !IsRuntimeLibrary(f.Module) || moduleOrigin(f.Module) == Own
			if f.Function == "" && f.Module != "" && telling && !slices.Contains(modules, f.Module) {
				modules = append(modules, f.Module)
			}
		}
	}
	return modules
}
