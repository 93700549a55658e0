package javathread

import (
	"gostack/internal/runtimes/hotspot/heap"
	"gostack/internal/runtimes/hotspot/vmstructs"
)

// A virtual thread that leaves its carrier has its frames copied into objects
// that are called chunks. When it comes back it fetches them a few at a time.

const (
	continuationClass = "jdk.internal.vm.Continuation"
	chunkClass        = "jdk.internal.vm.StackChunk"

	// maxChunks bounds those of one thread, and maxChunkSize the bytes of one.
	maxChunks, maxChunkSize = 1 << 10, 8 << 20
	// linkSize is the two words below a frame, with its frame pointer and its pc.
	linkSize = 2 * vmstructs.Word
)

// A Chunk is a copy of some frames in the heap.
type Chunk struct {
	// Stack starts with the frame pointer and the pc of the innermost frame, and then has that frame.
	Stack []byte
	// End is the offset in Stack past the outermost frame. That frame's arguments may follow.
	End uint64
}

// Thaw returns the frames of a chunk, innermost first, and whether those are all.
type Thaw func(Chunk) (frames []Frame, whole bool)

func innermostChunk(v *heap.View, thread heap.Object) heap.Object {
	return v.Ref(v.Ref(thread, virtualClass, "cont"), continuationClass, "tail")
}

// chunksOf copies those of a virtual thread that have frames, innermost first.
func chunksOf(v *heap.View, thread heap.Object) (chunks []Chunk, whole bool) {
	room := uint64(maxChunkSize)
	chunk := innermostChunk(v, thread)
	for i := 0; i < maxChunks && chunk != 0; i++ {
		offset := func(field string) uint64 { return uint64(v.Number(chunk, chunkClass, field)) * vmstructs.Word }
		sp, size, end := offset("sp"), offset("size"), offset("bottom")
		if end == 0 {
			// Java 21 has the size of the arguments instead.
			end = size - offset("argsize")
		}
		if sp < end {
			if end > size || size-sp > room {
				return chunks, false
			}
			room -= size - sp
			chunks = append(chunks, Chunk{Stack: v.Bytes(v.End(chunk)+sp-linkSize, linkSize+size-sp), End: linkSize + end - sp})
		}
		chunk = v.Ref(chunk, chunkClass, "parent")
	}
	return chunks, chunk == 0
}

// frozenLocks returns the lock stack that a virtual thread has taken off its carrier.
func frozenLocks(v *heap.View, thread heap.Object) []heap.Object {
	chunk := innermostChunk(v, thread)
	var locked []heap.Object
	for i := range min(uint64(v.Number(chunk, chunkClass, "lockStackSize")), maxLocked) {
		locked = v.AppendFrozen(locked, v.Word(v.End(chunk)+i*vmstructs.Word))
	}
	return locked
}
