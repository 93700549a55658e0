package top

import (
	"cmp"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"

	"gostack/output"
)

// An order is the column by which rows are sorted.
type order int

const (
	byCPU order = iota
	byID
	byName
	byPlace
	byWait
	orders
)

// A view is what the user has chosen to see of the pictures.
type view struct {
	picture *Picture
	// latest is the picture that a pause holds back.
	latest *Picture
	paused bool

	order   order
	byTotal bool
	// filter is nil for none. typed is its text, which is being edited while typing is set.
	filter *regexp.Regexp
	typed  string
	typing bool

	// rows are those of the picture that the filter keeps, in order.
	rows []*row
	// cursor is the index of the chosen row, and first that of the top one on the screen.
	cursor, first int
	// moved is set once the user has chosen a row, which the cursor then follows.
	moved bool
	// opened is the row whose stack is shown, or nil, and scroll the first line of that.
	opened *row
	scroll int
	// page is how many rows or lines the screen last had.
	page int
}

// An action is what a key asks for beyond the view.
type action int

const (
	nothing action = iota
	quit
	suspend
	save
)

func (v *view) show(p *Picture) {
	v.latest = p
	if !v.paused || v.picture == nil {
		v.picture = p
		v.arrange()
	}
}

// arrange filters and sorts the rows.
func (v *view) arrange() {
	if v.picture == nil {
		return
	}
	var chosen rowKey
	if v.moved && v.cursor < len(v.rows) {
		chosen = v.rows[v.cursor].key
	}
	v.rows = slices.DeleteFunc(slices.Clone(v.picture.rows), func(r *row) bool { return !v.keeps(r) })
	slices.SortFunc(v.rows, v.compare)
	if i := slices.IndexFunc(v.rows, func(r *row) bool { return r.key == chosen }); i >= 0 {
		v.cursor = i
	}
	v.cursor = max(min(v.cursor, len(v.rows)-1), 0)
	for _, r := range v.picture.rows {
		if v.opened != nil && r.key == v.opened.key {
			v.opened = r
		}
	}
}

// keeps reports whether the filter matches a row's text, or a function on its stack.
func (v *view) keeps(r *row) bool {
	if v.filter == nil || slices.ContainsFunc([]string{r.id(), r.name, r.place, r.wait}, v.filter.MatchString) {
		return true
	}
	for f := range r.sample.Stack.All {
		if v.filter.MatchString(f.Function) {
			return true
		}
	}
	return false
}

func (v *view) compare(a, b *row) int {
	var first int
	switch v.order {
	case byCPU:
		// Noise below what is shown would shuffle the idle ones. Of those, the user's own come first.
		first = cmp.Or(cmp.Compare(b.percent(), a.percent()), cmp.Compare(b.origin, a.origin))
	case byName:
		first = cmp.Compare(a.name, b.name)
	case byPlace:
		first = cmp.Compare(a.place, b.place)
	case byWait:
		first = cmp.Compare(a.wait, b.wait)
	}
	return cmp.Or(first, cmp.Compare(a.key.pid, b.key.pid), cmp.Compare(min(a.members, 1), min(b.members, 1)),
		cmp.Compare(a.key.tid, b.key.tid), cmp.Compare(b.members, a.members), cmp.Compare(a.key.tasks, b.key.tasks))
}

// functions returns those that the filter keeps, the hottest first.
func (v *view) functions() []function {
	kept := slices.DeleteFunc(slices.Clone(v.picture.functions), func(f function) bool {
		return v.filter != nil && !v.filter.MatchString(f.name)
	})
	slices.SortFunc(kept, func(a, b function) int {
		self, total := cmp.Compare(b.self, a.self), cmp.Compare(b.total, a.total)
		if v.byTotal {
			return cmp.Or(total, self, cmp.Compare(a.name, b.name))
		}
		return cmp.Or(self, total, cmp.Compare(a.name, b.name))
	})
	return kept
}

func (v *view) press(k key) action {
	switch {
	case k == keyInterrupt, k == keyQuit:
		return quit
	case k == keySuspend:
		return suspend
	case v.typing:
		v.edit(k)
		return nothing
	}
	switch k {
	case "q":
		return quit
	case "w":
		return save
	case " ", "p":
		v.paused = !v.paused
		v.show(v.latest)
	case "s":
		v.order = (v.order + 1) % orders
		v.arrange()
	case "t":
		v.byTotal = !v.byTotal
	case "/":
		v.typing = true
		v.opened = nil
	case keyEnter:
		v.toggleStack()
	case keyEscape:
		v.goBack()
	default:
		v.move(k)
	}
	return nothing
}

func (v *view) toggleStack() {
	v.scroll = 0
	if v.opened != nil || len(v.rows) == 0 {
		v.opened = nil
		return
	}
	v.opened = v.rows[v.cursor]
	v.moved = true
}

func (v *view) goBack() {
	if v.opened != nil {
		v.opened = nil
		return
	}
	v.setFilter("")
}

func (v *view) move(k key) {
	const far = 1 << 30
	var step int
	switch k {
	case keyUp, "k":
		step = -1
	case keyDown, "j":
		step = 1
	case keyPageUp:
		step = -v.page
	case keyPageDown:
		step = v.page
	case keyHome:
		step = -far
	case keyEnd:
		step = far
	default:
		return
	}
	if v.opened != nil {
		v.scroll = min(max(v.scroll+step, 0), far/2) // Drawing finds the end.
		return
	}
	v.cursor = max(min(v.cursor+step, len(v.rows)-1), 0)
	v.moved = true
}

// edit takes a key of the filter, which applies as it is typed.
func (v *view) edit(k key) {
	r, size := utf8.DecodeRuneInString(string(k))
	switch {
	case k == keyEnter:
		v.typing = v.filterError() != ""
	case k == keyEscape:
		v.typing = false
		v.setFilter("")
	case k == keyBackspace:
		_, last := utf8.DecodeLastRuneInString(v.typed)
		v.setFilter(v.typed[:len(v.typed)-last])
	case size == len(k) && unicode.IsPrint(r):
		v.setFilter(v.typed + string(k))
	}
}

// setFilter leaves the filter as it was while the text is no pattern.
func (v *view) setFilter(text string) {
	v.typed = text
	if filter, err := regexp.Compile("(?i)" + text); err == nil {
		v.filter = filter
	}
	if text == "" {
		v.filter = nil
	}
	v.arrange()
}

func (v *view) filterError() string {
	if _, err := regexp.Compile(v.typed); err != nil {
		return output.Escape(err.Error())
	}
	return ""
}
