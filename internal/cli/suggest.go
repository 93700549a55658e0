package cli

import (
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// suggestion returns what a user may have meant by a flag that a command lacks, or "".
func suggestion(typed string, c *command) string {
	typed = strings.ToLower(typed)
	if slices.Contains(formatNames, typed) {
		return "--format " + typed
	}
	names := []string{"help"}
	for _, f := range newSettings().table() {
		if slices.Contains(c.flags, f.group) {
			names = append(names, f.name)
		}
	}
	// Two letters that are swapped count as two mistakes.
	allowed := min(len(typed)/2, 2)
	best := ""
	for _, name := range names {
		mistakes := smetrics.WagnerFischer(typed, name, 1, 1, 1)
		if len(typed) > 2 && strings.HasPrefix(name, typed) {
			mistakes = 1
		}
		if mistakes <= allowed {
			best = "--" + name
			allowed = mistakes - 1
		}
	}
	return best
}
