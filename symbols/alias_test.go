package symbols

import (
	"strings"
	"testing"
)

func TestNameBelongsToTheFunctionThatGaveTheLine(t *testing.T) {
	// The first of the symbols is the one that the symbol table prefers.
	for name, c := range map[string]struct{ symbols, fromDWARF, want string }{
		"no symbol":            {"", "parse", "parse"},
		"no DWARF":             {"order refund", "", "order"},
		"a renamed function":   {"open64", "open", "open64"},
		"libc's internal name": {"read __libc_read", "__libc_read", "read"},
		"folded":               {"order refund", "refund", "refund"},
		"folded clones":        {"order.isra.0 refund.isra.0", "refund", "refund.isra.0"},
		"folded, not mangled":  {"_ZN4shopL5orderEv _ZN4shopL6refundEv", "shop::refund", "_ZN4shopL6refundEv"},
		"folded lambdas":       {"_ZZ1avENKUlvE_clEv _ZZ1bvENKUlvE_clEv", "b::operator()", "b::operator()"},
		"a lambda":             {"_ZZ1bvENKUlvE_clEv", "b::operator()", "_ZZ1bvENKUlvE_clEv"},
		"a constructor":        {"_ZN4TillC1Ev _ZN4TillC2Ev", "Till", "_ZN4TillC1Ev"},
	} {
		best, _, _ := strings.Cut(c.symbols, " ")
		if got := chooseName(best, strings.Fields(c.symbols), c.fromDWARF); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
