package cpython

import "gostack/walk"

// evaluators returns the sp of each step that is a call of the evaluator, innermost first.
func (p *plug) evaluators(steps []walk.Step) []uint64 {
	evaluator := p.python.Load().evaluator
	for i := 1; i+1 < len(steps) && p.evaluatorFrame == 0; i++ {
		if evaluator.Holds(steps[i].PC - 1) {
			p.evaluatorFrame = steps[i+1].SP - steps[i].SP
		}
	}
	var found []uint64
	for i, step := range steps {
		pc := step.PC
		if !step.Exact {
			pc--
		}
		sameSize := i+1 < len(steps) && steps[i+1].SP-step.SP == p.evaluatorFrame
		if evaluator.Holds(pc) || sameSize && p.inColdPart(pc) {
			found = append(found, step.SP)
		}
	}
	return found
}

// inColdPart reports whether an address is in code that the compiler has moved
// out of a function of the interpreter. Such code starts with its frame already made.
func (p *plug) inColdPart(pc uint64) bool {
	cold, known := p.coldParts[pc]
	if known {
		return cold
	}
	space := p.process.Space()
	if pc >= p.home.Start && pc < p.home.End {
		_, start, _ := space.Function(pc)
		first, here := space.Row(start), space.Row(pc)
		cold = first != nil && here != nil && first.CFA.Reg == here.CFA.Reg && first.CFA.Offset == here.CFA.Offset
		p.coldParts[pc] = cold
	}
	return cold
}

// markByOrder gives each frame of a version without markers the next evaluator, where it runs alone.
func markByOrder(frames []frame, evaluators []uint64) {
	// The innermost evaluator may not have linked its frame yet, or may have unlinked it.
	if len(evaluators) == len(frames)+1 {
		evaluators = evaluators[1:]
	}
	for i := range min(len(frames), len(evaluators)) {
		frames[i].marker = evaluators[i]
	}
}

// markRest gives the frames whose marker was not reached the evaluator after the last that was.
func markRest(frames []frame, evaluators []uint64) {
	var last uint64
	for i := range frames {
		if frames[i].marker != 0 {
			last = frames[i].marker
			continue
		}
		for len(evaluators) > 0 && evaluators[0] <= last {
			evaluators = evaluators[1:]
		}
		if len(evaluators) > 0 {
			frames[i].marker = evaluators[0]
		}
	}
}
