package top

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gostack/output"
	"gostack/stack"
)

// A style is a terminal's attribute. Only alarm has a colour.
type style string

const (
	plain   style = ""
	strong  style = "1"
	heading style = "1;4"
	inverse style = "7"
	alarm   style = "1;31"
)

type line struct {
	text  string
	style style
}

// WriteText writes a picture as plain lines, with an empty one after them.
func (p *Picture) WriteText(w io.Writer) error {
	const columns, mostFunctions, mostRows = 240, 10, 20
	v := &view{}
	v.show(p)
	shown := v.rows[:min(len(v.rows), mostRows)]
	lines := []line{{text: p.title() + ", at " + p.time.Format(time.TimeOnly)}}
	for _, verdict := range p.verdicts {
		lines = append(lines, line{text: verdict})
	}
	lines = slices.Concat(lines, v.functionLines(columns, mostFunctions), v.rowLines(shown, columns))
	if more := len(v.rows) - len(shown); more > 0 {
		lines = append(lines, line{text: fmt.Sprintf("    and %d more", more)})
	}
	var text strings.Builder
	for _, l := range lines {
		text.WriteString(strings.TrimRight(l.text, " ") + "\n")
	}
	_, err := io.WriteString(w, text.String()+"\n")
	return err
}

// draw returns exactly as many lines as the screen has. message is the latest, if any.
func (v *view) draw(columns, height int, message string) []line {
	var foot []line
	for i, text := range wrap(message, columns) {
		if text != "" && i < height/8 {
			foot = append(foot, line{text, strong})
		}
	}
	room := max(height-len(foot)-1, 0)
	lines := []line{{text: "Waiting for the first samples"}}
	switch {
	case v.picture == nil:
	case v.opened != nil:
		lines = v.head(columns, room)
		lines = append(lines, v.stackLines(columns, room-len(lines))...)
	default:
		lines = v.head(columns, room)
		lines = append(lines, v.tables(columns, room-len(lines))...)
	}
	lines = append(lines, make([]line, max(room-len(lines), 0))...)
	return slices.Concat(lines[:room], foot, []line{v.keyLine()})
}

func (v *view) head(columns, room int) []line {
	clock := v.picture.time.Format(time.TimeOnly)
	if v.paused {
		clock = "PAUSED " + clock
	}
	left := columns - len(clock) - 1
	lines := []line{{pad(clip(v.picture.title(), left), left) + " " + clock, strong}}
	var verdicts []line
	for _, verdict := range v.picture.verdicts {
		for _, text := range wrap(verdict, columns) {
			verdicts = append(verdicts, line{text, alarm})
		}
	}
	if most := max(room/5, 1); len(verdicts) > most {
		verdicts = verdicts[:most]
		verdicts[most-1].text += " " + cutMark
	}
	return append(lines, verdicts...)
}

func (p *Picture) title() string {
	var threads, tasks int
	var cpu float64
	noun := "tasks"
	for _, r := range p.rows {
		cpu += r.cpu
		tasks += r.members
		if r.members == 0 {
			threads++
		} else if r.name == stack.Language("").TaskTrack() {
			noun = r.name
		}
	}
	title := "No thread has been sampled"
	if len(p.processes) > 0 {
		title = fmt.Sprintf(`%d "%s"`, p.processes[0].PID, output.Escape(p.processes[0].Name))
	}
	if len(p.processes) > 1 {
		title += fmt.Sprintf(" and %d more", len(p.processes)-1)
	}
	title += fmt.Sprintf(": CPU %.0f%%, threads %d", 100*cpu, threads)
	if tasks > 0 {
		title += fmt.Sprintf(", other %s %d", noun, tasks)
	}
	return title
}

// tables gives the functions a third of the room, and more if the rows leave it.
func (v *view) tables(columns, room int) []line {
	// Each table has an empty line and a heading.
	const overhead = 2
	var lines []line
	if most := max(room/3, room-overhead-len(v.rows)) - overhead; most > 0 {
		lines = append([]line{{}}, v.functionLines(columns, most)...)
		// The rows must not jump about as functions come and go.
		lines = append(lines, make([]line, most+overhead-len(lines))...)
	}
	v.page = max(room-len(lines)-overhead, 1)
	v.first = max(min(v.first, v.cursor, len(v.rows)-v.page), v.cursor-v.page+1, 0)
	rows := v.rowLines(v.rows[v.first:min(v.first+v.page, len(v.rows))], columns)
	if len(v.rows) > 0 {
		rows[1+v.cursor-v.first].style = inverse
	}
	return slices.Concat(lines, []line{{}}, rows)
}

// sorted marks the heading of the column that a table is sorted by.
func sorted(title string, is bool) string {
	if is {
		return title + "*"
	}
	return title
}

func (v *view) functionLines(columns, most int) []line {
	p := v.picture
	counted := cmp.Or(output.Escape(p.header.Event), "running time")
	title := fmt.Sprintf("%7s %6s  FUNCTION, by its share of the %s in the last %v", sorted("SELF", !v.byTotal), sorted("TOTAL", v.byTotal), counted, span)
	lines := []line{{title, heading}}
	if p.busy == 0 {
		return append(lines, line{text: fmt.Sprintf("%16sno thread was seen running", "")})
	}
	functions := v.functions()
	for _, f := range functions[:min(len(functions), most)] {
		shares := fmt.Sprintf("%6.1f%% %5.1f%%  ", 100*float64(f.self)/float64(p.busy), 100*float64(f.total)/float64(p.busy))
		lines = append(lines, line{text: shares + clipStart(f.name, columns-len(shares))})
	}
	return lines
}

func (r *row) percent() int { return int(math.Round(100 * r.cpu)) }

// id returns a thread's, or else how many goroutines or tasks the row has.
func (r *row) id() string {
	if r.members > 0 {
		return strconv.Itoa(r.members) + "x"
	}
	return strconv.Itoa(r.key.tid)
}

// rowLines returns a heading and some rows. A long place gives way to the waits, down to half the room.
func (v *view) rowLines(rows []*row, columns int) []line {
	const figures = len("1234567 100%  ")
	names, places, waits := len("NAME*"), len("OWN LINE*"), len("WAIT*")
	for _, r := range rows {
		names = max(names, cells(r.name))
		places = max(places, cells(r.place))
		waits = max(waits, cells(r.wait))
	}
	names = min(names, columns/6)
	room := columns - figures - names - 2
	places = min(places, max(room-waits, room/2))
	format := func(id, cpu, name, place, wait string) string {
		return fmt.Sprintf("%7s %4s  %s %s %s", id, cpu, pad(clip(name, names), names), pad(clipStart(place, places), places), clip(wait, room-places))
	}
	lines := []line{{format(sorted("LWP", v.order == byID), sorted("CPU", v.order == byCPU), sorted("NAME", v.order == byName),
		sorted("OWN LINE", v.order == byPlace), sorted("WAIT", v.order == byWait)), heading}}
	for _, r := range rows {
		cpu := ""
		if r.members == 0 {
			cpu = strconv.Itoa(r.percent()) + "%"
		}
		lines = append(lines, line{text: format(r.id(), cpu, r.name, r.place, r.wait)})
	}
	return lines
}

func (v *view) stackLines(columns, room int) []line {
	r := v.opened
	title := fmt.Sprintf(`LWP %d "%s" of process %d, CPU %d%%`, r.key.tid, r.name, r.key.pid, r.percent())
	if r.members > 0 {
		title = fmt.Sprintf("%d of the %s of process %d", r.members, r.name, r.key.pid)
	}
	if !slices.Contains(v.picture.rows, r) {
		title += ", as last seen"
	}
	var body []line
	for _, text := range slices.Concat([]string{r.wait}, output.StackLines(r.sample.Stack.Frames(), r.sample.Stack.End)) {
		for _, part := range wrap(text, columns) {
			body = append(body, line{text: part})
		}
	}
	head := []line{{}, {title, heading}}
	v.page = max(room-len(head), 1)
	v.scroll = max(min(v.scroll, len(body)-v.page), 0)
	return append(head, body[v.scroll:]...)
}

func (v *view) keyLine() line {
	typed := output.Escape(v.typed)
	text := "q quit  s,t sort  / filter  space pause  enter stack  w save"
	switch {
	case v.typing && v.filterError() != "":
		text = "/" + typed + "_   " + v.filterError()
	case v.typing:
		text = "/" + typed + "_   enter keeps it, esc clears it"
	case v.opened != nil:
		text = "q quit  esc back  arrows scroll  space pause  w save"
	case v.filter != nil:
		text = "/" + typed + "  esc clear  " + strings.Replace(text, "/ filter  ", "", 1)
	}
	if v.opened == nil && !v.typing && len(v.rows) > v.page {
		text += fmt.Sprintf("  row %d of %d", v.cursor+1, len(v.rows))
	}
	return line{text, inverse}
}
