package symbols

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"gostack/internal/format/debuginfo"
	"gostack/internal/module"
)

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
	base, rest, _ := strings.Cut(name, ".")
	for word := range strings.SplitSeq(rest, ".") {
		if !slices.Contains(cloneSuffixes, word) && strings.Trim(word, "0123456789") != "" {
			return name
		}
	}
	if first, _, _ := strings.Cut(rest, "."); slices.Contains(cloneSuffixes, first) {
		return base
	}
	return name
}

// Variable names the variable at a link-time address of a file, and says how
// far into it the address is. Call it under elffile.Guard.
func (s *Symbolizer) Variable(file *module.File, addr uint64) (name string, offset uint64) {
	symbol, ok := file.Symbol(addr)
	if !ok || s.options.NoDemangle {
		return symbol.Name, addr - symbol.Start
	}
	return readable(symbol.Name), addr - symbol.Start
}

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
	rest, nested := strings.CutPrefix(name, "_ZN")
	fixed := "_ZN"
	for nested {
		digits := len(rest) - len(strings.TrimLeft(rest, "0123456789"))
		size, err := strconv.Atoi(rest[:digits])
		if err != nil || size > len(rest)-digits {
			break
		}
		part := rest[digits:][:size]
		if rest = rest[digits+size:]; size == 17 && part[0] == 'h' && strings.Trim(part[1:], "0123456789abcdef") == "" && strings.HasPrefix(rest, "E") {
			return fixed + "17" + part + rest
		}
		if strings.HasPrefix(part, "_") && !strings.HasPrefix(part, "_$") {
			part = "_" + part
		}
		fixed += strconv.Itoa(len(part)) + part
	}
	return name
}

// elideTypeArguments prints a generic Go function as the runtime does.
func elideTypeArguments(name string) string {
	open, end := strings.IndexByte(name, '['), strings.LastIndexByte(name, ']')
	if open < 0 || end < open {
		return name
	}
	return name[:open] + "[...]" + name[end+1:]
}
