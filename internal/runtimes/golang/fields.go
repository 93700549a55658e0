package golang

import (
	"gostack/internal/format/debuginfo"
	"gostack/internal/module"
	"gostack/stack"
)

// A fieldNamer names the objects that lie inside global variables. Only DWARF
// has the type of a variable, so without it they keep their offsets.
type fieldNamer struct {
	module *module.Module
	// globals is nil until the first such object, since most dumps have none.
	globals *debuginfo.GoGlobals
	names   map[fieldKey]string
}

type fieldKey struct {
	address  stack.Address
	typeName string
}

// name gives a resource its variable, as "main.shop.stock", if that takes more
// than a symbol. An object at the very start of a variable goes by that one's name.
func (n *fieldNamer) name(r *stack.Resource) {
	file := n.module.File
	if r.Type == "" {
		return
	}
	addr := uint64(r.Address) - n.module.Bias
	symbol, found := file.Symbol(addr)
	if !found || addr == symbol.Start || !file.HasDWARF() {
		return
	}
	if n.globals == nil {
		n.globals = debuginfo.New(file.File, debuginfo.Companions{}).GoGlobals()
		n.names = map[fieldKey]string{}
	}
	key := fieldKey{address: r.Address, typeName: r.Type}
	name, asked := n.names[key]
	if !asked {
		if selector, found := n.globals.Selector(symbol.Name, addr-symbol.Start, r.Type); found {
			name = symbol.Name + selector
		}
		n.names[key] = name
	}
	r.Variable = name
}
