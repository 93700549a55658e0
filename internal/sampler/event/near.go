package event

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// nearNames gathers the names that the user may have meant, each with its distance.
type nearNames map[string]int

func (n *nearNames) offer(wanted, name string) {
	most := len(wanted)/4 + 1
	distance := most + 1
	if max(len(name)-len(wanted), len(wanted)-len(name)) <= most {
		distance = smetrics.WagnerFischer(strings.ToLower(wanted), strings.ToLower(name), 1, 1, 1)
	}
	// A name that only lacks its package or class comes after the misspellings.
	if distance > most && !strings.Contains(name, wanted) {
		return
	}
	if *n == nil {
		*n = nearNames{}
	}
	(*n)[name] = distance
}

// or continues a sentence with the nearest names, or with some advice if there is none.
func (n nearNames) or(advice string) string {
	const most = 5
	if len(n) == 0 {
		return "; " + advice
	}
	names := slices.SortedFunc(maps.Keys(n), func(a, b string) int {
		return cmp.Or(cmp.Compare(n[a], n[b]), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
	return "; near names: " + strings.Join(names[:min(len(names), most)], ", ")
}
