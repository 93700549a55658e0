package compare_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gostack/internal/profile"
	"gostack/internal/profile/compare"
	"gostack/internal/profile/saved"
	"gostack/stack"
)

// A program is one thread that stays in a stack for a random time, and then draws another.
type program struct {
	// stacks have their outermost function first, and weights their parts of the time.
	stacks  []string
	weights []float64
	// spell is the mean length of a stay, in seconds.
	spell float64
}

func (p program) draw(random *rand.Rand) int {
	var whole float64
	for _, weight := range p.weights {
		whole += weight
	}
	left := whole * random.Float64()
	return slices.IndexFunc(p.weights, func(weight float64) bool {
		left -= weight
		return left <= 0
	})
}

func (p program) profile(random *rand.Rand, mode stack.Mode, rate, seconds float64) compare.Side {
	sum := profile.NewSum(true)
	sum.Add(&stack.Record{Profile: &stack.Header{Mode: mode, Rate: rate}})
	sum.Add(&stack.Record{Process: &stack.Program{ID: 1, PID: 1}})
	sum.Add(&stack.Record{Thread: &stack.Track{ID: 1, Process: 1, TID: 1}})
	catalog := profile.NewCatalog(sum.Add)
	var ids []int
	for _, text := range p.stacks {
		var frames []stack.Frame
		for _, name := range slices.Backward(strings.Fields(text)) {
			name, file, _ := strings.Cut(name, "@")
			frames = append(frames, stack.Frame{Function: name, File: file})
		}
		ids = append(ids, catalog.Stack(frames, nil, stack.Complete))
	}
	var summary stack.Summary
	var current int
	var until float64
	for i := range int(rate * seconds) {
		at := (float64(i) + random.Float64()) / rate
		if at >= until {
			current = p.draw(random)
			until = at + p.spell*random.ExpFloat64()
		}
		tick := &stack.Tick{AtUS: int64(1e6 * at), Weight: 1, Samples: []stack.Sample{{Thread: 1, Stack: ids[current], State: stack.Running}}}
		if strings.HasSuffix(p.stacks[current], "poll") {
			tick.Samples[0].State = "sleeping"
		}
		profile.Count(&summary, tick)
		sum.Add(&stack.Record{Tick: tick})
	}
	sum.Add(&stack.Record{End: &summary})
	return compare.Side{Profile: sum.Profile()}
}

// changes names those that are beyond chance, each after its sign.
func changes(t *testing.T, before, after compare.Side) (names []string) {
	t.Helper()
	c, err := compare.Compare(before, after)
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range c.Changes {
		switch {
		case change.Doubtful:
		case change.Grew():
			names = append(names, "+"+change.Function.Function)
		default:
			names = append(names, "-"+change.Function.Function)
		}
	}
	return names
}

// A spell of 0.2 s is 20 samples that say the same. Taken as independent, they
// would give a change in most pairs.
func TestTwoRunsOfOneProgramSeldomDiffer(t *testing.T) {
	if testing.Short() {
		t.Skip("a long test on one goroutine")
	}
	const pairs = 100
	random := rand.New(rand.NewPCG(1, 2))
	var p program
	for i := range 30 {
		p.stacks = append(p.stacks, fmt.Sprintf("main group%d leaf%d", i%5, i))
		p.weights = append(p.weights, 1/float64(i+1))
	}
	for _, p.spell = range []float64{0, 0.02, 0.2} {
		var wrong int
		for range pairs {
			if len(changes(t, p.profile(random, stack.Wall, 99, 10), p.profile(random, stack.Wall, 49, 30))) > 0 {
				wrong++
			}
		}
		t.Logf("spells of %gs: %d of %d pairs differ", p.spell, wrong, pairs)
		if wrong > pairs/50 {
			t.Fail()
		}
	}
}

func TestAFunctionMadeFourTimesSlowerComesFirst(t *testing.T) {
	if testing.Short() {
		t.Skip("a long test on one goroutine")
	}
	for name, test := range map[string]struct {
		stacks        []string
		before, after []float64
	}{
		"by itself":          {[]string{"main serve slow", "main serve other", "main rest"}, []float64{1, 2, 2}, []float64{4, 2, 2}},
		"in a shared helper": {[]string{"main slow spin", "main other spin", "main poll"}, []float64{1, 2, 9}, []float64{4, 2, 6}},
		"in the C library":   {[]string{"main slow __memcpy", "main other"}, []float64{1, 4}, []float64{4, 4}},
		"in all its callees": {[]string{"main slow a", "main slow b", "main slow c", "main other"}, []float64{1, 1, 1, 9}, []float64{4, 4, 4, 9}},
		"from many callers":  {[]string{"main a slow", "main b slow", "main a", "main b"}, []float64{1, 1, 4, 4}, []float64{4, 4, 4, 4}},
		"already the most":   {[]string{"main slow", "main other"}, []float64{4, 1}, []float64{16, 1}},
		"in a wait":          {[]string{"main slow __poll", "main other"}, []float64{1, 3}, []float64{4, 3}},
	} {
		random := rand.New(rand.NewPCG(3, 4))
		for range 10 {
			for _, mode := range []stack.Mode{stack.Wall, stack.CPU} {
				before := program{stacks: test.stacks, weights: test.before}.profile(random, mode, 99, 10)
				after := program{stacks: test.stacks, weights: test.after}.profile(random, mode, 199, 4)
				found := changes(t, before, after)
				grew := slices.DeleteFunc(slices.Clone(found), func(name string) bool { return name[0] != '+' })
				if !slices.Equal(grew, []string{"+slow"}) {
					t.Errorf("%s, in %s mode: got %q", name, mode, found)
				}
			}
		}
	}
}

func folded(t *testing.T, text string) compare.Side {
	t.Helper()
	sum := profile.NewSum(true)
	if err := saved.Read("f", strings.NewReader(text), saved.Handler{Record: sum.Add}); err != nil {
		t.Fatal(err)
	}
	return compare.Side{Profile: sum.Profile()}
}

func TestFoldedStacksCompareByTheirFunctions(t *testing.T) {
	for _, test := range []struct {
		before, after string
		want          []string
	}{
		{"v=1;old;main;a 500\nv=1;old;main;b 501\n", "v=2;new;main;a 1000\nv=2;new;main;b 1001\n", nil},
		{"old;main;a 200\nold;main;b 801\n", "new;main;a 800\nnew;main;b 801\n", []string{"+a", "-b"}},
		// These are 3 samples against 5, of 10 ms each.
		{"main;a 10101010\nmain;b 20202020\n", "main;a 40404040\nmain;b 10101010\n", nil},
	} {
		got := changes(t, folded(t, test.before), folded(t, test.after))
		if slices.Sort(got); !slices.Equal(got, test.want) {
			t.Errorf("%q against %q: got %q, want %q", test.after, test.before, got, test.want)
		}
	}
}

func TestAnonymousFunctionsAreMatchedByTheirFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	stacks := []string{"main <anonymous>@/app/a.js", "main <anonymous>@/app/b.js"}
	before := program{stacks: stacks, weights: []float64{4, 1}}.profile(random, stack.CPU, 99, 10)
	after := program{stacks: stacks, weights: []float64{4, 4}}.profile(random, stack.CPU, 99, 10)
	got := changes(t, before, after)
	if slices.Sort(got); !slices.Equal(got, []string{"+<anonymous> b.js", "-<anonymous> a.js"}) {
		t.Errorf("got %q", got)
	}
	moved := changes(t, folded(t, "p;main;<anonymous> a.js:3 500\np;main;b 501\n"), folded(t, "p;main;<anonymous> a.js:14 500\np;main;b 501\n"))
	if len(moved) > 0 {
		t.Errorf("a function that has moved in its file gives %q", moved)
	}
}
