package output

import (
	"slices"
	"strconv"

	"gostack/internal/explain"
	"gostack/stack"
)

// summaryLines is the most lines that a summary has, with its title.
const summaryLines = 20

// Summary returns the lines of the summary of a dump: a title, and indented lines
// below it. They are escaped. The user's own frames are those that are marked Own.
func Summary(s *stack.Snapshot) []string { return summaryText(s, explain.Summarize(s)) }

func summaryText(s *stack.Snapshot, summary *explain.Summary) []string {
	n := namingFor(s)
	sections := []section{
		whole(crashLines(summary.Crashed)),
		n.verdictSection(summary.Verdicts),
		n.chainSection(summary.Chain),
		n.listSection(summary.Blocked, "waiting for locks"),
		n.listSection(summary.Running, "running"),
		n.listSection(summary.Rest, "waiting"),
		whole(idleLines(summary.Idle)),
		noteSection(s),
	}
	lines := []string{summaryTitle(s)}
	for i, room := range share(sections, summaryLines-len(lines)) {
		if room == 0 {
			continue
		}
		for _, line := range sections[i].fit(room) {
			lines = append(lines, "    "+line)
		}
	}
	return lines
}

func summaryTitle(s *stack.Snapshot) string {
	processes := strconv.Itoa(len(s.Processes)) + " processes"
	if len(s.Processes) == 1 {
		processes = "process " + processLabel(s.Processes[0])
	}
	counts := headcount(s.Processes...)
	return "Summary of " + processes + ", with " + someOf(counts, len(counts)) + ":"
}

// A section is a part of the summary that can be cut to size.
type section struct {
	// wanted is how many lines it has when nothing is cut. weight is how many it
	// gets in each round when there are too few for all.
	wanted, weight int
	fit            func(room int) []string
}

// share divides some lines among sections. Each gets one, and then they take turns.
func share(sections []section, lines int) []int {
	rooms := make([]int, len(sections))
	for i, s := range sections {
		rooms[i] = min(s.wanted, 1)
		lines -= rooms[i]
	}
	for before := -1; lines != before; {
		before = lines
		for i, s := range sections {
			more := min(s.weight, s.wanted-rooms[i], lines)
			rooms[i] += more
			lines -= more
		}
	}
	return rooms
}

// whole makes a section of a few lines that come before all others.
func whole(lines []string) section {
	const most = 4
	return section{wanted: min(len(lines), most), weight: most, fit: func(room int) []string { return lines[:room] }}
}

func idleLines(idle explain.Census) []string {
	if idle == (explain.Census{}) {
		return nil
	}
	return []string{"idle in the runtime: " + censusText(idle)}
}

// noteSection repeats the notes at the top, since what a dump lacks, or a frozen
// cgroup, changes how the other lines must be read.
func noteSection(s *stack.Snapshot) section {
	var notes tally[string]
	for _, note := range s.Notes {
		notes.add(note, note)
	}
	n := namingFor(s)
	for _, p := range s.Processes {
		for _, note := range p.Notes {
			if p.PID == n.home {
				notes.add(note, note)
			} else {
				notes.add(note, "process "+strconv.Itoa(p.PID)+": "+note)
			}
		}
	}
	const most = 3
	return section{wanted: min(len(notes.lists), most), weight: 1, fit: func(room int) []string {
		var lines []string
		for _, same := range notes.lists[:room] {
			line := "note: " + Escape(clip(same[0], longestWait))
			if len(same) > 1 {
				line += " (and " + count(len(same)-1, "other") + ")"
			}
			lines = append(lines, line)
		}
		if more := len(notes.lists) - room; more > 0 {
			lines[room-1] += "; " + count(more, "more note") + " above"
		}
		return lines
	}}
}

func crashLines(crashed []*explain.Group) []string {
	var lines []string
	for _, g := range crashed {
		lines = append(lines, "Ended by "+clip(crashSummary(g.Process), longestWait))
		if where := situation(g); where != "" {
			lines = append(lines, "   "+where)
		}
	}
	return lines
}

// listSection shows the first of some groups, and counts the others.
func (n naming) listSection(groups []*explain.Group, doing string) section {
	return section{wanted: len(groups), weight: 2, fit: func(room int) []string { return n.list(groups, room, doing) }}
}

func (n naming) list(groups []*explain.Group, room int, doing string) []string {
	if len(groups) <= room {
		return n.sentences(groups)
	}
	shown := room - 1
	return append(n.sentences(groups[:shown]), leftOut(groups[shown:], doing))
}

func (n naming) sentences(groups []*explain.Group) []string {
	var lines []string
	for _, g := range groups {
		lines = append(lines, n.sentence(g))
	}
	return lines
}

func leftOut(groups []*explain.Group, doing string) string {
	var census explain.Census
	for _, g := range groups {
		census.Add(g.Actor, g.Members)
	}
	return "... and " + censusText(census) + " " + doing + " at " + count(len(groups), "more place")
}

// chainSection keeps the order of the chain, and leaves out its least telling links.
func (n naming) chainSection(chain []*explain.Group) section {
	return section{wanted: len(chain), weight: 3, fit: func(room int) []string {
		if len(chain) <= room {
			return n.sentences(chain)
		}
		kept, dropped := explain.Shorten(chain, room-1)
		return append(n.sentences(kept), leftOut(dropped, "in the chain"))
	}}
}

// verdictSection shows as many verdicts as fit, and counts the others.
func (n naming) verdictSection(verdicts []explain.Verdict) section {
	wanted := 0
	for i := range verdicts {
		wanted += verdictHeight(&verdicts[i])
	}
	return section{wanted: wanted, weight: 6, fit: func(room int) []string {
		var lines []string
		for i := range verdicts {
			left := room - len(lines)
			if i < len(verdicts)-1 {
				left-- // The count of the others needs a line.
			}
			// Only the first verdict is worth showing in part.
			const leastOfFirst = 2
			if verdictHeight(&verdicts[i]) > left && (i > 0 || left < leastOfFirst) {
				return append(lines, "... and "+count(len(verdicts)-i, "more verdict")+", at the top of the dump")
			}
			lines = append(lines, n.verdictLines(&verdicts[i], left)...)
		}
		return lines
	}}
}

func verdictHeight(v *explain.Verdict) int {
	if v.Leak != nil {
		return 1
	}
	return 1 + len(v.Parties)
}

// verdictLines never starts a line as the verdicts at the top do, which scripts count.
func (n naming) verdictLines(v *explain.Verdict, room int) []string {
	if v.Leak != nil {
		return []string{"Leak in process " + processLabel(v.Parties[0].Process) + ": " + naming{home: v.Parties[0].Process.PID}.leakText(v)}
	}
	title := "Deadlock"
	if v.Likely {
		title = "Likely deadlock"
	}
	var pids []int
	for _, w := range v.Deadlock.Parties {
		pids = append(pids, w.PID)
	}
	slices.Sort(pids)
	pids = slices.Compact(pids)
	if len(pids) == 1 {
		title += " in process " + processLabel(v.Parties[0].Process)
		n = naming{home: pids[0]}
	} else {
		title += " among " + strconv.Itoa(len(pids)) + " processes"
	}
	lines := []string{title + ":"}
	for _, line := range n.list(v.Parties, room-1, "in it") {
		lines = append(lines, "    "+line)
	}
	return lines
}
