package symbols

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"gostack/internal/format/debuginfo"
)

const decimalDigits = "0123456789"

// cloneSuffixes start the endings that compilers give to parts and
// specialised copies of a function, as in parse.cold and parse.isra.0.
var cloneSuffixes = []string{"cold", "part", "isra", "constprop", "lto_priv", "localalias", "llvm", "__uniq"}

// readable returns a C++ or Rust name without its return type and parameters,
// and any name without the suffix of a clone.
func readable(name string) string {
	if base, isStub := strings.CutSuffix(name, "@plt"); isStub {
		return readable(base) + "@plt"
	}
	if debuginfo.Mangled(name) {
		return demangled(name)
	}
	return withoutCloneSuffix(name)
}

// withoutCloneSuffix leaves alone a name whose dots mean something else, as Go's do.
func withoutCloneSuffix(name string) string {
	base, suffix, _ := strings.Cut(name, ".")
	for i, word := range strings.Split(suffix, ".") {
		isCounter := i > 0 && strings.Trim(word, decimalDigits) == ""
		if !isCounter && !slices.Contains(cloneSuffixes, word) {
			return name
		}
	}
	return base
}

// demangled returns the name itself if the demangler cannot read it, or panics on it.
func demangled(name string) (result string) {
	defer func() {
		if recover() != nil {
			result = name
		}
	}()
	// A short name can expand without bound; this cuts it at 16 KiB.
	return demangle.Filter(keepUnderscores(name), demangle.NoParams, demangle.NoEnclosingParams, demangle.NoClones, demangle.MaxLength(14))
}

// keepUnderscores doubles the leading underscore of each part of a legacy Rust
// name. The demangler drops one from any part, where rustc adds one only before "$".
func keepUnderscores(name string) string {
	rest, isNested := strings.CutPrefix(name, "_ZN")
	if !isNested {
		return name
	}
	fixed := "_ZN"
	for {
		part, after, found := cutPart(rest)
		if !found {
			return name
		}
		if isRustHash(part) && strings.HasPrefix(after, "E") {
			return fixed + rest
		}
		if strings.HasPrefix(part, "_") && !strings.HasPrefix(part, "_$") {
			part = "_" + part
		}
		fixed += strconv.Itoa(len(part)) + part
		rest = after
	}
}

// cutPart takes the first part off a mangled path, in which each follows its length.
func cutPart(path string) (part, rest string, found bool) {
	rest = strings.TrimLeft(path, decimalDigits)
	size, err := strconv.Atoi(path[:len(path)-len(rest)])
	if err != nil || size > len(rest) {
		return "", "", false
	}
	return rest[:size], rest[size:], true
}

// isRustHash reports whether a part is the one that ends each legacy Rust name.
func isRustHash(part string) bool {
	digits, found := strings.CutPrefix(part, "h")
	return found && len(digits) == 16 && strings.Trim(digits, decimalDigits+"abcdef") == ""
}

// elideTypeArguments prints a generic Go function as the runtime does.
func elideTypeArguments(name string) string {
	open, end := strings.IndexByte(name, '['), strings.LastIndexByte(name, ']')
	if open < 0 || end < open {
		return name
	}
	return name[:open] + "[...]" + name[end+1:]
}
