package symbols

import "gostack/internal/module"

// Variable names the variable at a link-time address of a file, and says how
// far into it the address is. Call it under elffile.Guard.
func (s *Symbolizer) Variable(file *module.File, addr uint64) (name string, offset uint64) {
	symbol, ok := file.Symbol(addr)
	if !ok || s.options.NoDemangle {
		return symbol.Name, addr - symbol.Start
	}
	return readable(symbol.Name), addr - symbol.Start
}
