package locks

import (
	"slices"
	"testing"

	"gostack/internal/arch"
	"gostack/internal/format/machine"
)

var (
	left  = lock{value: named(constant, 0, 0).plus(0x1000)}
	right = lock{value: named(constant, 0, 0).plus(0x2000)}
)

func holding(locked ...lock) *state {
	s := &state{slots: map[int64]value{}}
	for _, l := range locked {
		s.operate(locks, l)
	}
	return s
}

func TestAnUnlockWithoutItsLockIsForeign(t *testing.T) {
	s := holding(left)
	s.operate(unlocks, left)
	s.operate(unlocks, right)
	if want := []release{{lock: left}, {lock: right, foreign: true}}; len(s.held) > 0 || !slices.Equal(s.released, want) {
		t.Errorf("it holds %v, and has released %v", s.held, s.released)
	}
}

func TestAJoinHoldsOnlyWhatBothPathsHold(t *testing.T) {
	one := holding(left, right)
	other := holding(left, right)
	other.operate(unlocks, right)
	other.held[0].shared = true
	f := &function{merges: map[merge]int{}}
	f.join(&block{}, one, other)
	if !slices.Equal(one.held, []hold{{lock: left, shared: true}}) || !slices.Equal(one.released, []release{{lock: right}}) {
		t.Errorf("it holds %v, and has released %v", one.held, one.released)
	}
}

func TestALoopThatUnlocksIsWidenedOnce(t *testing.T) {
	var v varying
	if !v.widen(holding(left, right), holding(left)) || v.locks[left] || !v.locks[right] {
		t.Errorf("the loop changes %v", v.locks)
	}
	if v.widen(holding(left, right), holding(left)) {
		t.Error("the same change was taken for a new one")
	}
}

func TestOnlyTheUnlocksAheadAreFound(t *testing.T) {
	entry := &block{}
	failure := &block{unlocked: []lock{left}}
	head := &block{}
	body := &block{unlocked: []lock{right}}
	entry.next = []*block{failure, head}
	head.next = []*block{body}
	body.next = []*block{head}
	if got := unlockedFrom(head); !slices.Equal(got, []lock{right}) {
		t.Errorf("the loop unlocks %v", got)
	}
	if got := unlockedFrom(entry); !slices.Equal(got, []lock{left, right}) {
		t.Errorf("the function unlocks %v", got)
	}
}

func TestALockThatIsHandedOnIsNoLongerClaimed(t *testing.T) {
	analyzer := New(machine.Reader{Arch: arch.AMD64}, nil, 0)
	for name, c := range map[string]struct {
		known facts
		want  []Claim
	}{
		"kept":      {facts{held: []hold{{lock: left}}}, []Claim{{Lock: 0x1000}}},
		"handed on": {facts{held: []hold{{lock: left, shared: true}}, toUnlock: []lock{right}}, nil},
		"shared":    {facts{held: []hold{{lock: left, shared: true}}, toUnlock: []lock{left}}, []Claim{{Lock: 0x1000, Shaky: true}}},
		"lost":      {facts{held: []hold{{lock: left}}, released: []release{{foreign: true}}}, nil},
	} {
		c.known.function = &function{}
		f := frame{Analyzer: analyzer, facts: &c.known, stack: &Stack{}}
		var e Evidence
		f.take(&e, 0)
		if !slices.Equal(e.Holds, c.want) {
			t.Errorf("%s: got %v, want %v", name, e.Holds, c.want)
		}
	}
}
