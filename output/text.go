package output

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"gostack/internal/explain"
	"gostack/stack"
)

// TextOptions are the settings of the text format.
type TextOptions struct {
	// Group prints identical stacks once, in whichever processes they are.
	Group bool
	// Brief is like Group, with only the frames that are marked Own and the call that they wait in.
	Brief bool
	Color bool
	// NoSummary leaves out the summary, for a caller that writes it later with SummaryText.
	NoSummary bool
	// Pstack prints only what pstack would: threads and frames, the last thread first.
	Pstack bool
}

// Terminal attributes.
const (
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	green  = "32"
	yellow = "33"
)

type printer struct {
	*bufio.Writer
	TextOptions
	// digits is the width of an address.
	digits int
	// pid is the process that is being written.
	pid int
	// several is set if the dump has more than one process.
	several bool
	// saidOnce has the threads whose note stands under their process instead.
	saidOnce map[int]bool
	// rendered has the text of each shared slice of frames.
	rendered map[framesKey]string
}

func newPrinter(w io.Writer, options TextOptions) *printer {
	return &printer{Writer: bufio.NewWriterSize(w, 64<<10), TextOptions: options, digits: 16, saidOnce: map[int]bool{}, rendered: map[framesKey]string{}}
}

// line writes one line. The writer keeps any error for Flush.
func (p *printer) line(parts ...string) {
	for _, part := range parts {
		_, _ = p.WriteString(part)
	}
	_ = p.WriteByte('\n')
}

// note writes an indented line, which scripts that read pstack's format skip.
func (p *printer) note(parts ...string) { p.line(append([]string{"    "}, parts...)...) }

func (p *printer) paint(attribute, text string) string {
	if !p.Color {
		return text
	}
	return "\x1b[" + attribute + "m" + text + "\x1b[0m"
}

// Text writes a snapshot in the format of pstack.
func Text(w io.Writer, s *stack.Snapshot, options TextOptions) error {
	p := newPrinter(w, options)
	if p.Pstack {
		for _, process := range s.Processes {
			p.pstack(process)
		}
		return p.Flush()
	}
	summary := explain.Summarize(s)
	p.several = len(s.Processes) > 1
	merged := p.Brief || p.Group
	for i, process := range s.Processes {
		if i > 0 && !merged {
			p.line()
		}
		p.header(s, process)
		if i == 0 {
			p.findings(s, summary)
		}
		p.process(s, process)
		if !merged {
			p.stacks(process)
		}
	}
	switch {
	case p.Brief:
		p.brief(s)
	case p.Group:
		p.grouped(s)
	}
	if !p.NoSummary {
		p.summary(s, summary)
	}
	return p.Flush()
}

// SummaryText writes only the summary with which Text ends.
func SummaryText(w io.Writer, s *stack.Snapshot, options TextOptions) error {
	p := newPrinter(w, options)
	p.summary(s, explain.Summarize(s))
	return p.Flush()
}

func (p *printer) summary(s *stack.Snapshot, summary *explain.Summary) {
	if len(s.Processes) == 0 {
		return
	}
	lines := summaryText(s, summary)
	p.line()
	p.line(p.paint(bold, lines[0]))
	for _, line := range lines[1:] {
		p.line(line)
	}
}

// turnTo prepares for the stacks of a process.
func (p *printer) turnTo(process *stack.Process) {
	p.pid = process.PID
	p.digits = 16
	if process.Arch == "386" || process.Arch == "arm" {
		p.digits = 8
	}
}

var archTitles = map[string]string{"amd64": "x86-64", "386": "i386", "arm": "arm32"}

func (p *printer) header(s *stack.Snapshot, process *stack.Process) {
	facts := cmp.Or(archTitles[process.Arch], Escape(process.Arch)) + ", " + strings.Join(headcount(process), ", ")
	if process.Signal == nil {
		facts += ", longest pause " + microseconds(process.LongestPauseUS)
	}
	p.line(p.paint(bold, "Process "+strconv.Itoa(process.PID)+" "+quote(process.Name)),
		" on ", Escape(s.Host), " at ", s.Time.UTC().Format(time.RFC3339), " (", facts, ")")
}

// findings writes what concerns the whole dump, verdicts first.
func (p *printer) findings(s *stack.Snapshot, summary *explain.Summary) {
	for _, d := range s.Deadlocks {
		p.line(p.paint(red, "Deadlock:"), " ", Escape(DeadlockSummary(s, &d)))
	}
	for _, d := range s.LikelyDeadlocks {
		p.line(p.paint(red, "Likely deadlock:"), " ", Escape(DeadlockSummary(s, &d)))
	}
	for i := range summary.Verdicts {
		if v := &summary.Verdicts[i]; v.Leak != nil {
			p.line(p.paint(red, "Leak:"), " ", namingFor(s).leakText(v))
		}
	}
	for _, note := range s.Notes {
		p.line(p.paint(yellow, "Note:"), " ", Escape(note))
	}
	if len(s.Tags) > 0 {
		p.line("Tags: ", pairs(s.Tags))
	}
	if s.System != nil {
		p.line("System: ", systemText(s.System))
	}
}

func (p *printer) process(s *stack.Snapshot, process *stack.Process) {
	if signal := process.Signal; signal != nil {
		p.line(p.paint(red, "Signal:"), " ", signalText(signal))
	}
	p.crash(process)
	if s.WatchUS > 0 {
		p.watchSummary(s, process)
	}
	switch {
	case process.Parent != 0:
		p.note("parent ", strconv.Itoa(process.Parent), commandLine(process.Args))
	case len(process.Args) > 0:
		p.note(strings.TrimPrefix(commandLine(process.Args), ", "))
	}
	for _, note := range process.Notes {
		p.note(p.paint(yellow, Escape(note)))
	}
	p.leakSearch(process)
	if process.Memory != nil {
		p.note("memory: ", memoryText(process.Memory))
	}
	if process.Task != nil {
		p.note("task: ", taskText(process.Task))
	}
	p.readInPlace(process)
}

// readInPlace says once what several threads would each say of how they were read.
func (p *printer) readInPlace(process *stack.Process) {
	var reasons tally[int]
	for i, t := range process.Threads {
		if t.Capture == stack.InPlace {
			reasons.add(t.Note, i)
		}
	}
	for _, indexes := range reasons.ranked() {
		if len(indexes) == 1 {
			continue
		}
		var tids []int
		for _, i := range indexes {
			tids = append(tids, process.Threads[i].TID)
			p.saidOnce[process.Threads[i].TID] = true
		}
		p.note(captureText(process.Threads[indexes[0]]), " (LWP ", ranges(tids), ")")
	}
}

func (p *printer) stacks(process *stack.Process) {
	p.turnTo(process)
	// One copy serves all threads, since fresh memory costs more than the printing.
	var worded stack.Thread
	var wait stack.Wait
	for _, t := range process.Threads {
		worded = *t
		if t.Wait != nil {
			wait = *t.Wait
			wait.Object = WaitObject(t.Wait, process.PID)
			worded.Wait = &wait
		}
		p.line()
		p.threadHeader(&worded)
		p.notesOf(&worded)
		p.threadStack(&worded)
	}
	for _, g := range process.Goroutines {
		p.line()
		p.goroutine(g, process.PID)
	}
	for _, g := range process.Tasks {
		p.line()
		p.tasks(g, process.PID)
	}
}

func (p *printer) watchSummary(s *stack.Snapshot, process *stack.Process) {
	counts := map[stack.Progress]int{}
	var cpu float64
	for _, t := range process.Threads {
		if t.Watch != nil {
			counts[t.Watch.Progress]++
			cpu += t.Watch.CPU
		}
	}
	var parts []string
	for _, progress := range []stack.Progress{stack.HasNotRun, stack.SameStack, stack.Moving, stack.Exited} {
		if n := counts[progress]; n > 0 {
			parts = append(parts, strconv.Itoa(n)+" "+string(progress))
		}
	}
	if len(parts) > 0 {
		p.line("Watched for ", microseconds(s.WatchUS), ": ", strings.Join(parts, "; "), "; ", percent(cpu), " of a CPU in all")
	}
}

func (p *printer) threadHeader(t *stack.Thread) {
	name := ""
	if t.Name != "" { // a core names only the main thread
		name = " " + quote(t.Name)
	}
	p.line(p.paint(bold, "Thread "+strconv.Itoa(t.Number)), " (LWP ", strconv.Itoa(t.TID), name, "):")
}

func (p *printer) notesOf(t *stack.Thread) {
	for _, line := range slices.Insert(p.threadNotes(t), 1, watchingLines(t.Wait, p.pid)...) {
		p.note(line)
	}
}

func (p *printer) threadStack(t *stack.Thread) {
	p.frames("", 0, t.Kernel)
	p.frames("", len(t.Kernel), t.Frames)
	if t.End != stack.NotCaptured {
		p.end(t.End)
	}
}

// threadNotes returns the lines between a thread's header and its frames.
func (p *printer) threadNotes(t *stack.Thread) []string {
	lines := []string{waitText(t)}
	switch renamed := t.RuntimeName != "" && t.RuntimeName != t.Name; {
	case renamed && t.RuntimeState != "":
		lines = append(lines, "its language calls it "+quote(t.RuntimeName)+", and has it as "+Escape(t.RuntimeState))
	case renamed:
		lines = append(lines, "its language calls it "+quote(t.RuntimeName))
	case t.RuntimeState != "":
		lines = append(lines, "its language has it as "+Escape(t.RuntimeState))
	}
	if t.Virtual != nil {
		lines = append(lines, virtualText(t.Virtual))
	}
	if t.Command != "" {
		lines = append(lines, "runs: "+Escape(t.Command))
	}
	if t.HoldsGIL {
		lines = append(lines, "it holds the GIL")
	}
	if t.Watch != nil {
		lines = append(lines, Escape(string(t.Watch.Progress))+" ("+percent(t.Watch.CPU)+" CPU)")
	}
	if how := captureText(t); how != "" && !p.saidOnce[t.TID] {
		lines = append(lines, how)
	}
	if t.Sched != nil {
		lines = append(lines, "sched: "+schedText(t.Sched))
	}
	if t.Counters != nil {
		lines = append(lines, "counters: "+countersText(t.Counters))
	}
	return lines
}

var captureTexts = map[stack.Capture]string{stack.InPlace: "read in place", stack.PerfSample: "from a perf sample", stack.CaptureNone: "not captured"}

// captureText says how a thread was read and why, or returns "" for a plain stop.
func captureText(t *stack.Thread) string {
	how := captureTexts[t.Capture]
	if how != "" && t.Note != "" {
		how += ": "
	}
	return how + Escape(t.Note)
}

// waitText returns the line of a thread whose wait has its words.
func waitText(t *stack.Thread) string {
	text := t.State
	if w := t.Wait; w != nil {
		if w.Syscall != "" {
			text += " in " + w.Syscall
		}
		if w.Object != "" {
			text += ": " + w.Object
		}
		if w.Timed && !isSleep(w) {
			text += ", with a timeout"
		}
		if w.Channel != "" {
			text += " (at " + w.Channel + " in the kernel)"
		}
	}
	if t.Goroutine != 0 {
		text += "; runs goroutine " + strconv.FormatUint(t.Goroutine, 10)
	}
	return Escape(text)
}

func (p *printer) pstack(process *stack.Process) {
	p.turnTo(process)
	for _, t := range slices.Backward(process.Threads) {
		if len(process.Threads) > 1 {
			p.threadHeader(t)
		}
		p.frames("", 0, t.Frames)
	}
}
