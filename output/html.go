package output

import (
	"bufio"
	_ "embed" // the page
	"encoding/json"
	"io"
	"strings"

	"gostack/stack"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// pageData is all that page.js knows. Its long lists are flat, to load quickly.
type pageData struct {
	Title   string   `json:"title"`
	Facts   []string `json:"facts"`
	Summary []string `json:"summary,omitempty"`
	Names   []string `json:"names"`
	// Nodes has the parent and the name of each node of the call tree.
	Nodes   []int32      `json:"nodes"`
	Threads []pageThread `json:"threads"`
	States  []string     `json:"states"`
	// Totals has the thread, node, state and count of each total.
	Totals []int64 `json:"totals"`
	// Spans has, for each span of time, pairs of a total and its count.
	Spans   [][]int64 `json:"spans"`
	StepS   float64   `json:"step"`
	PeriodS float64   `json:"period"`
	FromS   float64   `json:"from"`
	// Unit is what the counts are of, in the plural.
	Unit string `json:"unit"`
}

type pageThread struct {
	Name string `json:"name"`
	// Kind is shared by the threads of a pool, for the filter.
	Kind string `json:"kind"`
	CPU  bool   `json:"cpu,omitempty"`
}

// HTML writes a profile as one page that loads nothing: a flame graph below a
// timeline of thread states.
func HTML(w io.Writer, p *stack.Profile) error {
	// Marshal escapes "<", so that no name can end the script element.
	data, err := json.Marshal(newPageData(p))
	if err != nil {
		return err
	}
	out, rest := bufio.NewWriterSize(w, 64<<10), pageHTML
	for _, part := range []string{pageCSS, string(harden(data)), pageJS} {
		var before string
		before, rest, _ = strings.Cut(rest, "/*here*/")
		_, _ = out.WriteString(before)
		_, _ = out.WriteString(part)
	}
	_, _ = out.WriteString(rest)
	return out.Flush()
}

func newPageData(p *stack.Profile) *pageData {
	d := &pageData{
		Facts: []string{}, Threads: []pageThread{}, States: []string{}, Totals: []int64{}, Spans: [][]int64{},
		StepS: p.Step.Seconds(), Unit: unit(p),
	}
	if p.Event == "" {
		d.PeriodS = p.Period.Seconds()
	}
	d.describe(p)
	tree, states := newCallTree(p), map[string]int64{}
	for i := range p.Totals {
		total := &p.Totals[i]
		state := activity(total)
		if _, known := states[state]; !known {
			states[state] = int64(len(d.States))
			d.States = append(d.States, state)
		}
		d.Totals = append(d.Totals, int64(total.Thread-1), int64(tree.addTotal(total)), states[state], total.Count)
	}
	d.Names = tree.names
	for _, node := range tree.nodes {
		d.Nodes = append(d.Nodes, node.parent, node.name)
	}
	for _, span := range p.Timeline {
		flat := make([]int64, 0, 2*len(span))
		for _, share := range span {
			flat = append(flat, int64(share.Total), share.Count)
		}
		d.Spans = append(d.Spans, flat)
	}
	return d
}

func (d *pageData) describe(p *stack.Profile) {
	for _, source := range p.Sources {
		if len(p.Sources) == 1 {
			d.Title = sourceTitle(source)
			d.FromS = float64(source.FromUS) / 1e6
		} else {
			d.Title = count(len(p.Sources), "merged result")
			d.Facts = append(d.Facts, sourceTitle(source))
		}
		d.Summary = append(d.Summary, source.Overview...)
		d.Facts = append(d.Facts, sourceFacts(source)...)
		for _, note := range source.Notes {
			d.Facts = append(d.Facts, "Note: "+Escape(note))
		}
	}
	for _, t := range p.Threads {
		thread := pageThread{Name: threadName(t), Kind: Escape(strings.TrimRight(t.Name, "0123456789")), CPU: t.Of.Source.Mode == stack.CPU}
		if len(p.Sources) > 1 {
			thread.Name += " on " + Escape(t.Of.Source.Host)
		}
		d.Threads = append(d.Threads, thread)
		d.Facts = append(d.Facts, threadFacts(t)...)
	}
}
