package locks

import (
	"strings"

	"gostack/internal/format/pclntab"
)

// unlocksThroughHelper reports whether a function that works on no lock itself
// may release its caller's, in a deferred call or in a function that it calls.
func (a *Analyzer) unlocksThroughHelper(fn pclntab.Func) bool {
	if own := a.survey(fn); own.locks || own.unlocks {
		return false
	}
	if releases, known := a.releasers[fn.Start]; known {
		return releases
	}
	var releases, takes bool
	for _, helper := range a.helpers(fn) {
		s := a.survey(helper)
		releases = releases || s.onlyUnlocks()
		takes = takes || s.locks && !s.unlocks && !helper.Defers()
	}
	a.releasers[fn.Start] = releases && !takes
	return releases && !takes
}

// helpers returns the functions that a function calls directly, and those that it may defer.
func (a *Analyzer) helpers(fn pclntab.Func) []pclntab.Func {
	var all []pclntab.Func
	for _, target := range a.directCalls(fn) {
		if callee, found := a.find(target); found {
			all = append(all, callee)
		}
	}
	if fn.Defers() {
		all = append(all, a.closuresOf(fn)...)
	}
	return all
}

// closuresOf finds a function's closures by their names. Every deferred method has one to call it.
func (a *Analyzer) closuresOf(fn pclntab.Func) []pclntab.Func {
	if a.closures == nil {
		a.closures = map[string][]pclntab.Func{}
		for closure := range a.table.All() {
			name := closure.Name()
			if at := max(strings.LastIndex(name, ".func"), strings.LastIndex(name, ".deferwrap")); at > 0 {
				a.closures[name[:at]] = append(a.closures[name[:at]], closure)
			}
		}
	}
	return a.closures[fn.Name()]
}
