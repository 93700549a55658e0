package output

import (
	"bufio"
	"embed"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"gostack/stack"
)

//go:embed page
var pageFiles embed.FS

// pageText joins some of the page's files.
func pageText(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		data, _ := pageFiles.ReadFile("page/" + name) // It is embedded.
		text.Write(data)
	}
	return text.String()
}

// pageData is all that the page's scripts know. Its long lists are flat, to load quickly.
type pageData struct {
	Title   string   `json:"title"`
	Facts   []string `json:"facts"`
	Summary []string `json:"summary,omitempty"`
	Names   []string `json:"names"`
	// Nodes has the parent and the name of each node of the call tree.
	Nodes   []int32      `json:"nodes"`
	Threads []pageThread `json:"threads"`
	States  []string     `json:"states"`
	// Waits has the state of each name that stands for a wait in a dump.
	Waits map[int32]int `json:"waits"`
	// Totals has the thread, node, state and count of each total.
	Totals []float64 `json:"totals"`
	// Spans has, for each span of time, pairs of a total and its count, and Missed its missed ticks.
	Spans   [][]int64 `json:"spans"`
	Missed  []int64   `json:"missed"`
	StepS   float64   `json:"step"`
	PeriodS float64   `json:"period"`
	FromS   float64   `json:"from"`
	// StartMS is the Unix time from which times count, if there is only one.
	StartMS int64 `json:"start,omitempty"`
	// Unit is what the counts are of, in the plural.
	Unit       string          `json:"unit"`
	Incidents  []pageIncident  `json:"incidents"`
	Comparison *pageComparison `json:"comparison,omitempty"`

	states map[string]int
}

// A pageIncident lasted from one time to another, counted as the spans are.
type pageIncident struct {
	Reason string  `json:"reason"`
	Dump   string  `json:"dump"`
	FromS  float64 `json:"from"`
	ToS    float64 `json:"to"`
}

// HTML writes a profile as one page that loads nothing: a flame graph below a
// timeline of thread states.
func HTML(w io.Writer, p *stack.Profile) error {
	d := newPageData(p)
	d.describe(p)
	d.addTimeline(p)
	tree, lanes := newCallTree(p), newPageLanes(p)
	for i := range p.Totals {
		total := &p.Totals[i]
		node, state := tree.addTotal(total), d.state(total, p.Runs(total))
		if p.Threads[total.Thread-1].Of.Source.Mode == stack.Once && !p.Runs(total) {
			name := tree.name("[" + d.States[state] + "]")
			d.Waits[name] = state
			node = tree.child(node, name)
		}
		d.Totals = append(d.Totals, float64(lanes.of(total)), float64(node), float64(state), float64(total.Count))
	}
	d.Threads = lanes.threads
	return d.write(w, tree)
}

func newPageData(p *stack.Profile) *pageData {
	return &pageData{
		Facts: []string{}, Threads: []pageThread{}, States: []string{}, Waits: map[int32]int{}, Totals: []float64{},
		Spans: [][]int64{}, Missed: []int64{}, Incidents: []pageIncident{}, Unit: unit(p), states: map[string]int{},
	}
}

func (d *pageData) write(w io.Writer, tree *callTree) error {
	d.Names = tree.names
	for _, node := range tree.nodes {
		d.Nodes = append(d.Nodes, node.parent, node.name)
	}
	// Marshal escapes "<", so that no name can end the script element.
	data, err := json.Marshal(d)
	if err != nil {
		return err
	}
	script := pageText("data.js", "drawing.js", "patterns.js", "tree.js", "flame.js", "times.js", "timeline.js", "controls.js")
	out, rest := bufio.NewWriterSize(w, 64<<10), pageText("page.html")
	for _, part := range []string{pageText("page.css"), string(harden(data)), script} {
		var before string
		before, rest, _ = strings.Cut(rest, "/*here*/")
		_, _ = out.WriteString(before)
		_, _ = out.WriteString(part)
	}
	_, _ = out.WriteString(rest)
	return out.Flush()
}

// state returns the index of a total's state. The page takes "running" for a thread's.
func (d *pageData) state(total *stack.Total, runs bool) int {
	text := activity(total)
	if total.State == stack.Running && !runs {
		text = "runnable"
	}
	if _, known := d.states[text]; !known {
		d.states[text] = len(d.States)
		d.States = append(d.States, text)
	}
	return d.states[text]
}

func (d *pageData) addTimeline(p *stack.Profile) {
	d.StepS = p.Step.Seconds()
	if p.Event == "" {
		d.PeriodS = p.Period.Seconds()
	}
	for _, span := range p.Timeline {
		flat := make([]int64, 0, 2*len(span))
		for _, share := range span {
			flat = append(flat, int64(share.Total), share.Count)
		}
		d.Spans = append(d.Spans, flat)
	}
	for _, span := range p.Coverage {
		d.Missed = append(d.Missed, int64(span.Missed/p.Period))
	}
}

func (d *pageData) describe(p *stack.Profile) {
	for i, source := range p.Sources {
		if len(p.Sources) == 1 {
			d.Title = sourceTitle(source)
			d.FromS = float64(source.FromUS) / 1e6
			d.StartMS = max(source.Time.UnixMilli(), 0)
		} else {
			d.Title = count(len(p.Sources), "merged result")
			d.Facts = append(d.Facts, strconv.Itoa(i+1)+": "+sourceTitle(source))
		}
		d.Summary = append(d.Summary, source.Overview...)
		facts := sourceFacts(source)
		if source.Incident != nil {
			d.addIncident(source)
			facts = slices.DeleteFunc(facts, func(line string) bool { return line == d.Incidents[len(d.Incidents)-1].Reason })
		}
		d.Facts = append(d.Facts, facts...)
		for _, note := range source.Notes {
			d.Facts = append(d.Facts, "Note: "+Escape(note))
		}
	}
	for _, t := range p.Threads {
		d.Facts = append(d.Facts, threadFacts(t)...)
	}
}

func (d *pageData) addIncident(source *stack.Source) {
	seconds := func(us int64) float64 { return (time.Duration(us-source.FromUS) * time.Microsecond).Seconds() }
	i := source.Incident
	incident := pageIncident{
		Reason: incidentLines(&source.Header)[0], Dump: incidentDump(&source.Header, TextOptions{Group: true, NoSummary: true}),
		FromS: seconds(i.AtUS), ToS: seconds(i.AtUS),
	}
	if i.Stall != nil {
		incident.FromS = seconds(i.Stall.StartUS)
		incident.ToS = seconds(i.Stall.StartUS + i.Stall.LengthUS)
	}
	if i.Dump != nil {
		d.Summary = append(d.Summary, Summary(i.Dump)...)
	}
	d.Incidents = append(d.Incidents, incident)
}
