package compare

import (
	"iter"
	"math"

	"gostack/stack"
)

// A thread that is somewhere at one tick is likely to be there at the next, so
// the number of samples overstates what a profile knows. Chance is measured
// instead by how a value varies between batches, equal parts of the profile.
const (
	batches = 24
	// merged batches make one long one, which sees spells that outlast a short one.
	merged = 3
	// deviations is how many standard deviations make a change. A profile has
	// hundreds of functions, and none of them may pass by luck.
	deviations = 4
	// assumedSpell is how many samples count as one where their order is not known.
	assumedSpell = 4
)

// A series has a count for each batch.
type series [batches]float64

func (s *series) sum() (sum float64) {
	for _, count := range s {
		sum += count
	}
	return sum
}

func (s *series) add(other *series, factor float64) {
	for i, count := range other {
		s[i] += factor * count
	}
}

// batched yields the counts of a profile, each with its batch. Without a
// timeline, all are in the first.
func batched(p *stack.Profile) iter.Seq2[int, stack.Share] {
	return func(yield func(int, stack.Share) bool) {
		for i, span := range p.Timeline {
			for _, share := range span {
				if !yield(i*batches/len(p.Timeline), share) {
					return
				}
			}
		}
		for i := 0; len(p.Timeline) == 0 && i < len(p.Totals); i++ {
			if !yield(0, stack.Share{Total: i, Count: p.Totals[i].Count}) {
				return
			}
		}
	}
}

// A scale turns the counts of one side into values.
type scale struct {
	// whole is the count that makes a value of 1.
	whole series
	// looks is how many observations the side is made of, and taskLooks how many of them included tasks.
	looks, taskLooks float64
}

func newScale(p *stack.Profile, measure stack.Measure, all series) (s scale) {
	switch measure {
	case stack.ByCount:
		s.whole[0] = float64(len(p.Sources))
	case stack.ByThreads:
		for i, span := range p.Coverage {
			s.whole[i*batches/len(p.Coverage)] += float64(span.Sampled) / float64(p.Period)
		}
		for _, source := range p.Sources {
			s.looks += float64(source.Taken)
			s.taskLooks += float64(source.GoroutineTicks)
		}
		s.looks = max(s.looks, 1)
	case stack.ByShare:
		s.whole = all
		s.looks = samplesOf(p)
	}
	return s
}

func samplesOf(p *stack.Profile) (samples float64) {
	if p.Sources[0].Mode != stack.Folded {
		for _, source := range p.Sources {
			samples += float64(source.Samples)
		}
		return samples
	}
	// Some tools write each sample as its period.
	var period int64
	for _, total := range p.Totals {
		samples += float64(total.Count)
		for rest := total.Count; rest != 0; {
			period, rest = rest, period%rest
		}
	}
	// Small round counts have a common factor by accident.
	const leastPeriod = 1000
	if period < leastPeriod {
		return samples
	}
	return samples / float64(period)
}

func (s *scale) value(counts *series) float64 { return counts.sum() / s.whole.sum() }

// variance returns that of a value, given what it would be if samples were independent.
func (s *scale) variance(counts *series, independent float64) float64 {
	short, known := s.batchVariance(counts, 1)
	if !known {
		return assumedSpell * independent
	}
	long, _ := s.batchVariance(counts, merged)
	return max(independent, short, long)
}

// batchVariance estimates the variance of a value, which is a ratio of two sums,
// from batches of some size. It needs two that have samples.
func (s *scale) batchVariance(counts *series, size int) (variance float64, known bool) {
	value, whole := s.value(counts), s.whole.sum()
	var squares, n float64
	for first := 0; first < batches; first += size {
		var excess, weight float64
		for i := first; i < first+size; i++ {
			excess += counts[i] - value*s.whole[i]
			weight += s.whole[i]
		}
		if weight > 0 {
			squares += excess * excess
			n++
		}
	}
	if n < 2 {
		return 0, false
	}
	return squares * n / (n - 1) / (whole * whole), true
}

// A judge weighs the differences among the running samples, or among the waiting ones.
type judge struct {
	scales  *[2]scale
	waiting bool
	// wholes has each side's value for all of those samples.
	wholes [2]float64
}

// A difference is one function's.
type difference struct {
	base, now float64
	// margin is how large chance could make it, and leastMargin how large if samples were independent.
	margin, leastMargin float64
}

func (d difference) size() float64 { return math.Abs(d.now - d.base) }

// relative is 0 for no change, and 1 for what is on one side alone.
func (d difference) relative() float64 { return d.size() / (d.now + d.base) }

func (j *judge) measure(counts *[2]series) difference {
	d := difference{base: j.scales[base].value(&counts[base]), now: j.scales[now].value(&counts[now])}
	// Each look is a draw for each of the threads.
	mean, threads := (d.base+d.now)/2, max(1, j.wholes[base], j.wholes[now])
	perLook := max(mean*(1-mean/threads), 0)
	var least, actual float64
	for side := range j.scales {
		s := &j.scales[side]
		looks := s.looks
		if j.waiting && s.taskLooks > 0 {
			looks = s.taskLooks
		}
		least += perLook / looks
		actual += s.variance(&counts[side], perLook/looks)
	}
	d.leastMargin = deviations * math.Sqrt(least)
	d.margin = deviations * math.Sqrt(actual)
	return d
}

// Two runs differ in ways that neither shows within itself, such as the layout
// of memory and the other work of the machine. So a small difference is no
// change, however many samples it has.
const (
	// leastRelative is about a fifth more, or less.
	leastRelative = 0.1
	// leastShare is of the running time, and leastWait is in threads.
	leastShare = 0.005
	leastWait  = 0.01
)

// matters reports whether a difference is larger than that between two runs.
func (j *judge) matters(d difference) bool {
	if j.waiting {
		return d.size() >= leastWait && d.relative() >= leastRelative
	}
	least := leastShare * max(j.wholes[base], j.wholes[now])
	if d.size() == 0 || d.size() < least {
		return false
	}
	// What has most of the time has no room to grow, but it can crowd out the rest.
	rest := difference{base: j.wholes[base] - d.base, now: j.wholes[now] - d.now}
	crowds := (rest.now > rest.base) != (d.now > d.base) && rest.size() >= d.size()/2 && rest.relative() >= 2*leastRelative
	return d.relative() >= leastRelative || crowds
}

// isLarge reports whether a difference deserves a mention although chance could explain it.
func (j *judge) isLarge(d difference) bool {
	const leastPart = 0.15
	return d.size() >= leastPart*max(1, j.wholes[base], j.wholes[now]) && d.relative() >= 2*leastRelative
}
