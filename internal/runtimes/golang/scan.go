package golang

import (
	"context"
	"slices"

	"gostack/internal/runtimes"
	"gostack/internal/runtimes/golang/goroutine"
	"gostack/internal/source"
	"gostack/internal/target/trace"
	"gostack/stack"
	"gostack/walk"
)

// maxRereads bounds the readings of a goroutine that keeps moving.
const maxRereads = 8

// A scan is one reading of all goroutines.
type scan struct {
	plug    *plug
	process runtimes.Process
	view    *view
	each    func(runtimes.Task)
	// moving has the goroutines that must be read again.
	moving []goroutine.G
	// doubt goes with each goroutine that is read from now on.
	doubt runtimes.Doubt
	// stacks has what is known of each distinct stack, as it was walked.
	stacks map[*trace.Trace]*knownStack
	// explainer is nil in a profile, which shows no waits.
	explainer *explainer
	// found is scratch space for the latest walk.
	found trace.Walk
	// precedents has the first walk from each berth. witness and repeated are scratch space for those.
	precedents map[berth]*precedent
	witness    witness
	repeated   []walk.Step
}

func newScan(p *plug, current *view, each func(runtimes.Task)) *scan {
	s := &scan{
		plug: p, process: p.process, view: current, each: each,
		stacks: map[*trace.Trace]*knownStack{}, precedents: map[berth]*precedent{},
	}
	if p.explains() {
		s.explainer = newExplainer(s)
	}
	return s
}

// A knownStack is what all goroutines with one stack have in common.
type knownStack struct {
	// whole is as it was walked, and shown is the part that --depth leaves.
	whole, shown *trace.Trace
	// trusted is set if the stack may be believed when it was read only once.
	trusted bool
	// The rest is not set in a profile.
	site      goroutine.Site
	ofRuntime bool
}

// know returns what is known of the latest walk.
func (s *scan) know() *knownStack {
	walked := s.process.Share(&s.found)
	if known := s.stacks[walked]; known != nil {
		return known
	}
	steps := s.found.Steps
	switches := slices.ContainsFunc(steps, func(step walk.Step) bool { return step.FoundBy == stack.BySwitch })
	known := &knownStack{whole: walked, shown: s.plug.withinDepth(&s.found), trusted: !switches && s.process.Plausible(steps)}
	if s.explainer != nil {
		known.site = s.view.SiteOf(steps)
		known.ofRuntime = s.found.End == stack.Complete && s.plug.onlyRuntime(steps)
	}
	s.stacks[walked] = known
	return known
}

func (s *scan) run(ctx context.Context) {
	if s.plug.instant != nil {
		s.settleInstant(ctx)
	} else {
		addrs := s.view.List()
		if s.explainer != nil {
			s.explainer.listing.all = make([]listed, 0, len(addrs))
		}
		s.read(ctx, addrs)
	}
	s.settleMoving(ctx)
	if s.explainer != nil {
		s.explainer.finish(ctx)
	}
}

// settleMoving hands on the goroutines that the first reading did not show.
func (s *scan) settleMoving(ctx context.Context) {
	for pass := 0; pass < maxRereads && len(s.moving) > 0 && ctx.Err() == nil; pass++ {
		s.reread(ctx, pass)
	}
	for i := range s.moving {
		s.giveUp(&s.moving[i])
	}
}

// settleInstant walks what was read while all threads were held.
func (s *scan) settleInstant(ctx context.Context) {
	batches := s.plug.instant
	s.plug.instant = nil
	for i := 0; i < len(batches) && ctx.Err() == nil; i++ {
		s.settle(batches[i])
		batches[i] = nil // Its stacks are no longer needed.
	}
	s.doubt = runtimes.AfterInstant
}

// reread tries the moving goroutines again. Most have parked by the first
// pass. From the second on, the threads of those that still run are captured.
func (s *scan) reread(ctx context.Context, pass int) {
	var addrs []uint64
	var tids []int
	for _, g := range s.moving {
		addrs = append(addrs, g.Addr)
		if tid := s.view.tids[g.M]; g.Running() && tid != 0 {
			tids = append(tids, tid)
		}
	}
	if pass > 0 && len(tids) > 0 && s.process.Settings().Stop != source.StopNone {
		s.process.Capture(ctx, tids) // This fills the plug's onThreads.
	}
	s.moving = nil
	s.read(ctx, addrs)
	if pass == 1 && len(s.moving) > 0 {
		// They may be on threads that are newer than the view.
		s.plug.readThreads(s.view.Runtime)
		s.view = s.plug.view.Load()
	}
}

func (s *scan) giveUp(g *goroutine.G) {
	task := s.plug.describe(s.view, g, trace.NotCaptured)
	task.Doubt = runtimes.KeptMoving
	if g.Running() && s.process.Settings().Stop == source.StopNone {
		task.Doubt = runtimes.NotStopped
	}
	s.handOn(&task, g, nil)
}

// handOn lists a goroutine. known is nil unless the scan has walked its stack.
func (s *scan) handOn(task *runtimes.Task, g *goroutine.G, known *knownStack) {
	if s.explainer != nil {
		s.explainer.remember(task, g, known)
	}
	s.each(*task)
}

func (s *scan) read(ctx context.Context, addrs []uint64) {
	for batch := range slices.Chunk(addrs, goroutine.BatchSize) {
		if ctx.Err() != nil {
			return
		}
		s.settle(s.plug.readBatch(s.view, batch))
	}
}

// settle hands on each goroutine whose stack is sure, and keeps the rest.
func (s *scan) settle(readings []goroutine.Reading) {
	for i := range readings {
		r := &readings[i]
		if found := s.plug.onThreads[r.ID]; found != nil {
			task := found.task
			task.InKernel = found.g.InSyscall()
			s.handOn(&task, &found.g, nil)
			continue
		}
		known := s.stackOf(r)
		if known == nil {
			s.moving = append(s.moving, r.G)
			continue
		}
		task := s.plug.describe(s.view, &r.G, known.shown)
		task.Doubt = s.doubt
		if s.explainer != nil {
			s.explainer.explain(&task, r, known)
		}
		s.handOn(&task, &r.G, known)
	}
}

// stackOf walks a parked goroutine into found, or returns nil if it may have moved.
func (s *scan) stackOf(r *goroutine.Reading) *knownStack {
	if !r.Steady {
		return nil
	}
	regs, returning := s.view.Regs(&r.G)
	start := walk.Start{Regs: regs, Returning: returning, Memory: r, ExtraDepth: libraryDepth}
	// The runtime does not count every system call as a change, so Steady proves too little for those.
	if !r.InSyscall() {
		if known := s.walkOnce(start, r); known != nil {
			return known
		}
	}
	return s.walkTwice(start, r)
}

// walkOnce walks the top of the stack that the batch holds. It returns nil for
// a stack that is deeper than that, passes through C, or looks odd.
func (s *scan) walkOnce(start walk.Start, r *goroutine.Reading) *knownStack {
	a := s.view.Arch
	at := berth{pc: start.Regs.Value(a.PC), link: r.Link(), depth: r.Stack().End - start.Regs.Value(a.SP), returning: start.Returning}
	earlier := s.precedents[at]
	if earlier != nil && earlier.fits(r) {
		s.repeated = earlier.appendSteps(s.repeated[:0], r.Stack())
		s.found = trace.Walk{Steps: s.repeated, End: earlier.known.whole.End}
		return earlier.known
	}
	s.witness = witness{reading: r, words: s.witness.words[:0]}
	start.Memory = &s.witness
	s.found = s.process.Walk(start)
	if trace.BrokeOff(s.found.End) {
		return nil
	}
	known := s.know()
	if !known.trusted {
		return nil
	}
	if earlier == nil {
		s.precedents[at] = newPrecedent(known, s.found.Steps, &s.witness)
	}
	return known
}

// walkTwice reads whatever memory the walk asks for, twice, and believes the
// stack if nothing has changed.
func (s *scan) walkTwice(start walk.Start, r *goroutine.Reading) *knownStack {
	var traces [2]*knownStack
	memory := source.NewCopy(s.view.Arch.Word)
	start.Memory = memory
	for i := range traces {
		memory.Open(s.process.Image().ReadAt, s.process.Space().Mappings())
		start.Switch = s.view.Switcher(&r.G, r.LockedM).Switch
		s.found = s.process.Walk(start)
		if s.found.End == stack.Unreadable && s.process.Refresh() {
			return nil // The heap may have grown.
		}
		traces[i] = s.know()
		if !s.view.Unchanged(&r.G) {
			return nil
		}
	}
	if traces[0] != traces[1] || r.InSyscall() && !s.process.Plausible(s.found.Steps) {
		return nil
	}
	return traces[0]
}
