package v8

import "gostack/internal/format/decode"

const (
	// blockSize is how much is read at once. The objects of a stack are scattered, so more would seldom help.
	blockSize = 512
	// maxBlocks bounds what a heap keeps, to 2 MiB.
	maxBlocks = 4096
	// maxArray bounds an array of bytes. The tables of the largest function that V8 compiles are smaller.
	maxArray = 16 << 20
	// maxMoves bounds how often an object is followed to its new place.
	maxMoves = 3
	// weakBit marks a reference that does not keep its object alive.
	weakBit = 2
)

// A heap reads V8's objects. It reads each block once until forget, so it shows
// one short while only. What cannot be read is 0, which is no object.
type heap struct {
	*layout
	read   func(p []byte, addr uint64) int
	blocks map[uint64][]byte
	// buffer has the bytes of blocks.
	buffer []byte
	// trail has the references that field has read for the present frame.
	trail []link
}

// An object is something in the heap, with the type that it had when it was found. The zero value is none.
type object struct{ addr, kind uint64 }

func (o object) exists() bool { return o.addr != 0 }

// is is not for strings, one of whose types stands for a type that a release lacks.
func (o object) is(kind uint64) bool { return o.kind == kind && kind != 0 }

func newHeap(l *layout, read func(p []byte, addr uint64) int) heap {
	return heap{layout: l, read: read, blocks: map[uint64][]byte{}}
}

func (h *heap) forget() {
	clear(h.blocks)
	h.buffer = h.buffer[:0]
}

func (h *heap) block(start uint64) []byte {
	data, known := h.blocks[start]
	if known {
		return data
	}
	if len(h.blocks) == maxBlocks {
		h.forget()
	}
	if len(h.buffer) == cap(h.buffer) {
		const firstBlocks = 64
		h.buffer = make([]byte, 0, max(2*cap(h.buffer), firstBlocks*blockSize))
	}
	h.buffer = h.buffer[:len(h.buffer)+blockSize]
	data = h.buffer[len(h.buffer)-blockSize:]
	data = data[:h.read(data, start)]
	h.blocks[start] = data
	return data
}

// unsigned reads an aligned number of some bytes.
func (h *heap) unsigned(addr uint64, size int) uint64 {
	return decode.Uint(h.block(addr-addr%blockSize), addr%blockSize, size)
}

// copyOf returns n bytes, or nil if some are not there. The caller bounds n.
func (h *heap) copyOf(addr, n uint64) []byte {
	data := make([]byte, n)
	if addr%blockSize+n <= blockSize {
		if copy(data, decode.From(h.block(addr-addr%blockSize), addr%blockSize)) < len(data) {
			return nil
		}
		return data
	}
	if h.read(data, addr) < len(data) {
		return nil
	}
	return data
}

// isPointer reports whether a word may be a strong reference.
func isPointer(value uint64) bool {
	const addressBits = 56
	return value%word == 1 && value > blockSize && value>>addressBits == 0
}

// smallInteger returns the value of a Smi, if a word is one.
func smallInteger(value uint64) (int, bool) { return int(int32(value >> 32)), uint32(value) == 0 }

// object follows a reference. An object that the collector has moved has its
// new address in place of its map.
func (h *heap) object(reference uint64) object {
	reference &^= weakBit
	for range maxMoves {
		if !isPointer(reference) {
			break
		}
		header := h.unsigned(reference-1, word)
		if isPointer(header) {
			return object{addr: reference - 1, kind: h.unsigned(header-1+mapInstanceType, 2)}
		}
		reference = header + 1
	}
	return object{}
}

// field reads a word of an object. All those of no object are 0.
func (h *heap) field(o object, offset uint64) uint64 {
	if !o.exists() {
		return 0
	}
	value := h.unsigned(o.addr+offset, word)
	if isPointer(value &^ weakBit) {
		h.trail = append(h.trail, link{o.addr, offset, value})
	}
	return value
}

// follow returns the object that a field refers to.
func (h *heap) follow(o object, offset uint64) object { return h.object(h.field(o, offset)) }

// integer reads a field that is a Smi.
func (h *heap) integer(o object, offset uint64) int {
	value, _ := smallInteger(h.field(o, offset))
	return value
}

// element returns a word of an array, or 0 for one past its end.
func (h *heap) element(array object, index uint64) uint64 {
	if index >= uint64(max(h.integer(array, arrayLength), 0)) {
		return 0
	}
	return h.field(array, arrayData+index*word)
}

func (h *heap) integerAt(array object, index uint64) int {
	value, _ := smallInteger(h.element(array, index))
	return value
}

func (h *heap) isBytes(o object) bool { return o.is(h.types.bytes) || o.is(h.types.trustedBytes) }

// bytes returns the contents of an array of bytes, or nil if the object is none.
func (h *heap) bytes(o object) []byte {
	if !h.isBytes(o) {
		return nil
	}
	return h.contents(o, arrayData)
}

// contents returns the bytes that follow the header of an array.
func (h *heap) contents(o object, header uint64) []byte {
	length := h.integer(o, arrayLength)
	if length < 0 || length > maxArray {
		return nil
	}
	return h.copyOf(o.addr+header, uint64(length))
}
