package symbols

import (
	"slices"
	"strings"
)

// chooseName names a function from its best symbol, all the symbols at its
// address, and the name that DWARF gives it.
//
// Several symbols may be one function's aliases, or different functions with
// the same code, which the linker folded into one. Nothing in the file says
// which. The line comes from DWARF's function, so the name must be that one's.
func chooseName(best string, aliases []string, fromDWARF string) string {
	if best == "" {
		return fromDWARF
	}
	if len(aliases) < 2 || fromDWARF == "" || isLibcInternal(fromDWARF) {
		return best
	}
	if slices.Contains(aliases, fromDWARF) {
		return fromDWARF
	}
	// DWARF lacks the suffix of a clone, and the mangled name of some local functions.
	wanted := readable(fromDWARF)
	for _, alias := range aliases {
		if readable(alias) == wanted {
			return alias
		}
	}
	// The variants of a constructor differ only while they are mangled.
	isOther := func(alias string) bool { return readable(alias) != readable(best) }
	if slices.ContainsFunc(aliases, isOther) {
		return fromDWARF
	}
	return best
}

// isLibcInternal reports whether a name is one of those that a C library
// defines its functions by, such as __libc_read, to export them under another.
func isLibcInternal(name string) bool {
	isReserved := strings.HasPrefix(name, "__") || strings.HasPrefix(name, "_IO_")
	return isReserved && !strings.Contains(name, "::")
}
