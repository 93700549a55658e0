package hotspot

import (
	"sort"

	"gostack/internal/format/decode"
	"gostack/internal/runtimes/hotspot/vmstructs"
	"gostack/internal/source"
)

// maxInlined is far deeper than the compilers inline.
const maxInlined = 256

// A scopeLayout says where an nmethod describes its calls. It has a sorted array
// of PcDescs. Each leads to a chain of scopes, one for each inlined method, and
// those name their methods by an index into an array of metadata.
type scopeLayout struct {
	descs, descsEnd, scopes, metadata place
	// From Java 23 on, the descriptions are apart from the code, and from 25 on, so is the metadata.
	immutable, immutableSize, mutable, data vmstructs.Field

	descSize          uint64
	descPC, descScope vmstructs.Field
	// excluded is 1 where no byte of a number is 0, as from Java 20 on.
	excluded uint32
}

func findScopeLayout(need *vmstructs.Needs) scopeLayout {
	t := need.Tables
	l := scopeLayout{
		descs:     place{need.Field("nmethod::_scopes_pcs_offset")},
		scopes:    place{need.Field("nmethod::_scopes_data_offset", "nmethod::_scopes_data_begin")},
		immutable: t.Field("nmethod::_immutable_data"), mutable: t.Field("nmethod::_mutable_data"),
		data:     need.Field("CodeBlob::_data_offset"),
		descSize: need.Size("PcDesc"), descPC: need.Field("PcDesc::_pc_offset"), descScope: need.Field("PcDesc::_scope_decode_offset"),
	}
	if l.immutable.Found {
		l.immutableSize = need.Field("nmethod::_immutable_data_size")
	} else {
		l.descsEnd = place{need.Field("nmethod::_dependencies_offset")}
	}
	if l.mutable.Found {
		l.metadata = place{need.Field("CodeBlob::_relocation_size")}
	} else {
		l.metadata = place{need.Field("nmethod::_metadata_offset")}
	}
	if t.Version >= 20 {
		l.excluded = 1
	}
	return l
}

// number reads the VM's UNSIGNED5: digits of six bits, lowest first, of which a low one is the last.
func (l *scopeLayout) number(c *decode.Cursor) uint32 {
	const longest, firstHigh = 5, 192
	var sum uint32
	for i := range longest {
		digit := uint32(c.Byte())
		sum += (digit - l.excluded) << (6 * i)
		if digit < firstHigh {
			break
		}
	}
	return sum
}

// debugInfo is where one nmethod has its descriptions.
type debugInfo struct {
	descs            source.Span
	scopes, metadata uint64
}

func (l *scopeLayout) infoOf(b *blob) debugInfo {
	h := b.header
	if !l.immutable.Found {
		descs := source.Span{Start: l.descs.in(h, b.Start), End: l.descsEnd.in(h, b.Start)}
		return debugInfo{descs, l.scopes.in(h, b.Start), l.metadata.in(h, b.Start)}
	}
	base := l.immutable.In(h)
	info := debugInfo{scopes: l.scopes.in(h, base), metadata: l.metadata.in(h, b.Start+l.data.In(h))}
	info.descs = source.Span{Start: l.descs.in(h, base), End: base + l.immutableSize.In(h)}
	if info.scopes > info.descs.Start {
		info.descs.End = info.scopes
	}
	if l.mutable.Found {
		info.metadata = l.metadata.in(h, l.mutable.In(h))
	}
	return info
}

// A scope is one call of a Java method.
type scope struct {
	method *method
	// bci is the index of the bytecode that it is at.
	bci int
}

// A site is one address in generated code.
type site struct {
	*blob
	// scopes are the Java calls there, innermost first. A stub has none.
	scopes []scope
	// described is set if the VM describes this very address, as it does those
	// that a call of Java returns to. If not, the scopes are of the next that it does.
	described bool
}

// siteAt returns what is at an address, or nil if that is in no blob or cannot be read.
func (d *metadata) siteAt(pc uint64) *site {
	b := d.blobAt(pc)
	if b == nil {
		return nil
	}
	if known := d.sites[pc]; known != nil && known.blob == b {
		return known
	}
	s := &site{blob: b}
	if b.method != nil {
		s.scopes = []scope{{method: b.method}}
	}
	if b.kind == compiledCode && !d.describe(s, pc) {
		return nil
	}
	d.sites[pc] = s
	return s
}

// describe fills in the scopes of a site in compiled code, and reports whether they could be read.
func (d *metadata) describe(s *site, pc uint64) bool {
	const mostDescs, mostEmpty = 1 << 20, 16
	l := &d.scope
	info := l.infoOf(s.blob)
	count := int(min((info.descs.End-info.descs.Start)/l.descSize, mostDescs))
	desc := func(i int) uint64 { return info.descs.Start + uint64(i)*l.descSize }
	offset := int64(pc - s.code)
	next := sort.Search(count, func(i int) bool { return d.m.Int(desc(i), l.descPC) >= offset })
	// A PcDesc without a scope ends the array at each side, and marks the end of a stretch of code.
	for i := next; i < min(next+mostEmpty, count); i++ {
		if first := d.m.Get(desc(i), l.descScope); first != 0 {
			s.described = d.m.Int(desc(i), l.descPC) == offset
			s.scopes = d.readScopes(info, first)
			return len(s.scopes) > 0 && s.scopes[len(s.scopes)-1].method == d.methodAt(s.methodAt)
		}
	}
	return true
}

// readScopes returns a chain of scopes, or nil if it is broken.
func (d *metadata) readScopes(info debugInfo, offset uint64) []scope {
	var scopes []scope
	for ; offset != 0; offset = d.readScope(info, offset, &scopes) {
		if len(scopes) == maxInlined {
			return nil
		}
	}
	for _, s := range scopes {
		if s.method == nil || uint64(s.bci) >= max(s.method.codeSize, 1) {
			return nil
		}
	}
	return scopes
}

// readScope appends a scope, and returns the offset of its caller's, or 0.
func (d *metadata) readScope(info debugInfo, offset uint64, scopes *[]scope) uint64 {
	// These are three numbers. More follow them, so the bytes are always there.
	var head [15]byte
	for i := range head {
		head[i] = byte(d.m.Uint(info.scopes+offset+uint64(i), 1))
	}
	c := decode.At(head[:], 0)
	caller, index, bci := d.scope.number(&c), d.scope.number(&c), d.scope.number(&c)
	// Both count from 1. A bci of 0 stands for the method's entry.
	m := d.methodAt(d.m.Word(info.metadata + uint64(index-1)*vmstructs.Word))
	*scopes = append(*scopes, scope{m, int(max(bci, 1) - 1)})
	return uint64(caller)
}
