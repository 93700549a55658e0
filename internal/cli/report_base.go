package cli

import (
	"io"
	"slices"
	"strings"

	"gostack/internal/profile"
	"gostack/internal/profile/compare"
	"gostack/output"
	"gostack/stack"
)

// compare writes what has changed since the files of --base. The flags apply to both sides.
func (r *reporter) compare(to *destination) error {
	switch {
	case to.format == "json":
		return misuse("a comparison has no JSON; --format folded gives each stack with both counts")
	case slices.Contains(r.bases, "-") && slices.Contains(r.files, "-"):
		return misuse("only one side of a comparison can be standard input")
	}
	earlier := &reporter{invocation: r.invocation, files: r.bases, opened: r.opened, namer: r.namer}
	before, err := earlier.side()
	if err != nil {
		return err
	}
	after, err := r.side()
	if err != nil {
		return err
	}
	// What is on one side alone is a change like any other.
	if earlier.kept+r.kept == 0 && earlier.dropped+r.dropped > 0 {
		return r.nothingLeft()
	}
	if r.event != "" && earlier.recordings+r.recordings == 0 {
		return errNoRecording
	}
	comparison, err := compare.Compare(before, after)
	if err != nil {
		return err
	}
	return to.write(func(w io.Writer) error {
		switch to.format {
		case "folded":
			return output.ComparisonFolded(w, comparison)
		case "pprof":
			return output.ComparisonPprof(w, comparison)
		case "html":
			return output.ComparisonHTML(w, comparison)
		}
		return output.ComparisonText(w, comparison, to.text)
	})
}

func (r *reporter) side() (compare.Side, error) {
	sum := profile.NewSum(true)
	err := r.read(func(d *stack.Snapshot, _ bool) { sum.AddDump(d) }, sum.Add)
	var names []string
	for _, file := range r.files {
		names = append(names, inputName(file))
	}
	return compare.Side{Name: strings.Join(names, " with "), Profile: sum.Profile()}, err
}
