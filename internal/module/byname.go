package module

import "debug/elf"

// Address returns where the process has a variable or function that the module
// exports. It costs next to nothing, so a runtime may ask it of every module.
// A static program exports nothing, and its own symbol table is searched.
func (m *Module) Address(name string) (uint64, bool) {
	if m.File == nil {
		return 0, false
	}
	symbol, ok := m.File.Exported(name)
	if !ok && m.File.static() {
		symbol, ok = m.File.Defined(name)
	}
	if !ok {
		return 0, false
	}
	return symbol.Start + m.Bias, true
}

// static reports whether the file is a program that needs no loader. Those of
// Go are left out, since they are common, and their tables are large.
func (f *File) static() bool {
	return !f.IsGo && f.isProgram() && f.Segment(elf.PT_INTERP) == nil
}
