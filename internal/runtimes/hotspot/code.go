package hotspot

import (
	"strings"
	"time"

	"gostack/internal/runtimes/hotspot/vmstructs"
	"gostack/internal/source"
)

// A codeHeap is one part of the code cache. Its map has a byte for each
// segment, which leads back towards the first segment of the block.
type codeHeap struct {
	source.Span
	segmentMap  uint64
	segmentBits uint64
}

type codeLayout struct {
	heaps []codeHeap
	// A block has a header, and then a CodeBlob, of which an nmethod is the largest.
	used                   vmstructs.Field
	blockSize, nmethodSize uint64

	name, size, frameWords, frameComplete vmstructs.Field
	codeBegin, stubs                      place
	method, compileID, originalPC         vmstructs.Field
	deopt, deoptHandle                    place
}

// A place is a field that says where a part of a blob is, which some versions
// keep as an address and others as an offset.
type place struct{ vmstructs.Field }

// in returns the address of the part. base is what an offset counts from.
func (p place) in(header []byte, base uint64) uint64 {
	if p.Size == vmstructs.Word {
		return p.In(header)
	}
	return base + p.In(header)
}

func findCodeLayout(need *vmstructs.Needs, m *vmstructs.Memory) codeLayout {
	return codeLayout{
		heaps: findHeaps(need, m),
		used:  need.Field("HeapBlock::Header::_used"), blockSize: need.Size("HeapBlock"), nmethodSize: need.Size("nmethod"),
		name: need.Field("CodeBlob::_name"), size: need.Field("CodeBlob::_size"),
		frameWords: need.Field("CodeBlob::_frame_size"), frameComplete: need.Field("CodeBlob::_frame_complete_offset"),
		codeBegin: place{need.Field("CodeBlob::_code_begin", "CodeBlob::_code_offset")},
		stubs:     place{need.Field("nmethod::_stub_offset")},
		method:    need.Field("nmethod::_method"), compileID: need.Field("nmethod::_compile_id"),
		originalPC: need.Field("nmethod::_orig_pc_offset"),
		deopt:      place{need.Field("nmethod::_deopt_handler_offset", "nmethod::_deopt_handler_begin", "nmethod::_deoptimize_offset")},
		deoptHandle: place{need.Tables.Field(
			"nmethod::_deopt_mh_handler_offset", "nmethod::_deopt_mh_handler_begin", "nmethod::_deoptimize_mh_offset",
		)},
	}
}

func findHeaps(need *vmstructs.Needs, m *vmstructs.Memory) []codeHeap {
	addrs := []uint64{m.Static(need.Tables.Field("CodeCache::_heap"))}
	if addrs[0] == 0 {
		const mostHeaps = 8
		list := m.Static(need.Field("CodeCache::_heaps"))
		array := m.Get(list, need.Field("GrowableArray<int>::_data"))
		addrs = nil
		for i := range min(m.Get(list, need.Field("GrowableArrayBase::_len", "GenericGrowableArray::_len")), mostHeaps) {
			addrs = append(addrs, m.Word(array+i*vmstructs.Word))
		}
	}
	memory, segments := need.Field("CodeHeap::_memory").Offset, need.Field("CodeHeap::_segmap").Offset
	low, high := need.Field("VirtualSpace::_low"), need.Field("VirtualSpace::_high_boundary")
	var heaps []codeHeap
	for _, addr := range addrs {
		heaps = append(heaps, codeHeap{
			Span:       source.Span{Start: m.Get(addr+memory, low), End: m.Get(addr+memory, high)},
			segmentMap: m.Get(addr+segments, low), segmentBits: m.Get(addr, need.Field("CodeHeap::_log2_segment_size")),
		})
	}
	return heaps
}

// heapAt returns the heap that an address is in, or nil.
func (l *codeLayout) heapAt(addr uint64) *codeHeap {
	for i := range l.heaps {
		if l.heaps[i].Holds(addr) {
			return &l.heaps[i]
		}
	}
	return nil
}

// A blobKind says how the frames of some generated code are built.
type blobKind uint8

const (
	// stubCode is any helper of the VM's that has no kind of its own.
	stubCode blobKind = iota
	// compiledCode is a Java method from C1, C2 or Graal.
	compiledCode
	// wrapperCode calls a native method.
	wrapperCode
	// adapterCode moves arguments between the interpreter's places and those of compiled code.
	adapterCode
	// deoptCode replaces a compiled frame with those of the interpreter.
	deoptCode
	// upcallCode lets C call Java through java.lang.foreign.
	upcallCode
)

func kindOf(name string) blobKind {
	switch name {
	case "nmethod":
		return compiledCode
	case "native nmethod":
		return wrapperCode
	case "I2C/C2I adapters":
		return adapterCode
	case "DeoptimizationBlob", "UncommonTrapBlob":
		return deoptCode
	}
	if strings.HasPrefix(name, "upcall_stub") || name == "UpcallStub" {
		return upcallCode
	}
	return stubCode
}

// A blob is one piece of generated code.
type blob struct {
	source.Span
	kind blobKind
	name string
	// code is where its instructions start, and frameSize is in bytes, with the return address.
	code, frameSize uint64
	// header is a copy of the CodeBlob, and method is nil unless that is an nmethod.
	header []byte
	method *method

	blobIdentity
	checked int
	// seen is when it was first read.
	seen time.Time
}

// A blobIdentity tells a blob from the next at its address. No two compilations share an id.
type blobIdentity struct{ nameAt, size, methodAt, compileID uint64 }

// blobStart returns the address of the blob in the block that has an address, or 0.
func (d *metadata) blobStart(addr uint64) uint64 {
	const free, mostHops = 0xff, 1 << 12
	heap := d.code.heapAt(addr)
	if heap == nil {
		return 0
	}
	segment := (addr - heap.Start) >> heap.segmentBits
	for range mostHops {
		hop := d.m.Uint(heap.segmentMap+segment, 1)
		if hop == 0 {
			return heap.Start + segment<<heap.segmentBits + d.code.blockSize
		}
		if hop == free || hop > segment {
			break
		}
		segment -= hop
	}
	return 0
}

// blobAt returns the blob that has an address, or nil.
func (d *metadata) blobAt(addr uint64) *blob {
	start := d.blobStart(addr)
	if start == 0 {
		return nil
	}
	b := d.blobs[start]
	if b == nil || b.checked != d.look {
		b = d.checkBlob(start, b)
	}
	if b == nil || !b.Holds(addr) {
		return nil
	}
	return b
}

// checkBlob returns the blob that starts at an address now, which may be one that is known.
func (d *metadata) checkBlob(start uint64, known *blob) *blob {
	l := &d.code
	block := make([]byte, l.blockSize+l.nmethodSize)
	d.read(block, start-l.blockSize) // A small blob may end where the memory does.
	if l.used.In(block) == 0 {
		return nil
	}
	header := block[l.blockSize:]
	identity := blobIdentity{nameAt: l.name.In(header), size: l.size.In(header)}
	if known == nil || known.method != nil {
		identity.methodAt = l.method.In(header)
		identity.compileID = l.compileID.In(header)
	}
	if known == nil || known.blobIdentity != identity {
		known = d.readBlob(start, header)
	}
	if known == nil {
		return nil
	}
	known.checked = d.look
	d.blobs[start] = known
	return known
}

func (d *metadata) readBlob(start uint64, header []byte) *blob {
	l := &d.code
	b := &blob{
		header: header, code: l.codeBegin.in(header, start), seen: time.Now(),
		frameSize:    uint64(max(l.frameWords.IntIn(header), 0)) * vmstructs.Word,
		blobIdentity: blobIdentity{nameAt: l.name.In(header), size: l.size.In(header)},
	}
	b.Span = source.Span{Start: start, End: start + b.size}
	b.name = d.m.CString(b.nameAt)
	b.kind = kindOf(b.name)
	if b.name == "" || !b.Holds(b.code) {
		return nil
	}
	if b.kind != compiledCode && b.kind != wrapperCode {
		return b
	}
	b.methodAt = l.method.In(header)
	b.compileID = l.compileID.In(header)
	b.method = d.methodAt(b.methodAt)
	if b.method == nil {
		return nil
	}
	return b
}

// isDeoptHandler reports whether a return address has been replaced, because the frame is to be deoptimised.
func (l *codeLayout) isDeoptHandler(b *blob, pc uint64) bool {
	return b.kind == compiledCode && (pc == l.deopt.in(b.header, b.Start) || pc == l.deoptHandle.in(b.header, b.Start))
}

// nameOf names generated code that is no Java method, or returns "" for an address outside the code cache.
func (d *metadata) nameOf(addr uint64) string {
	switch {
	case d.code.heapAt(addr) == nil:
		return ""
	case d.interpreter.Holds(addr):
		return "[interpreter]"
	case d.interpreter.inCallStub(addr):
		return "[call_stub]"
	case addr == d.returnBarrier-1:
		return "[frames in the heap]"
	}
	// The name is kept, so it must not be that of code which may be freed.
	b := d.blobAt(addr)
	if b == nil || b.method != nil {
		return "[compiled Java]"
	}
	return "[" + b.name + "]"
}
