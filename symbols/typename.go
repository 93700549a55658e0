package symbols

import "strings"

// TypeName demangles the name of a C++ type, as a std::type_info has it.
func TypeName(mangled string) (name string, ok bool) {
	// The demangler reads only whole symbols, and this is that of the name itself.
	return strings.CutPrefix(demangled("_ZTS"+mangled), "typeinfo name for ")
}
