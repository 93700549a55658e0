package goroutine

import (
	"errors"
	"slices"
	"strings"

	"gostack/internal/format/decode"
)

// maxLabels bounds the labels of one goroutine.
const maxLabels = 128

// A labelsForm is a way in which package pprof keeps a goroutine's labels.
type labelsForm uint8

const (
	labelsUnknown labelsForm = iota
	// labelsInMap is a map[string]string, as before Go 1.24.
	labelsInMap
	// labelsInSlice is a slice of pairs of strings.
	labelsInSlice
)

var errUnknownLabels = errors.New("its pprof labels are not shown: they are not in a form of Go 1.18 to 1.27")

func (r *Runtime) learnLabels() labelsForm {
	t := r.TypeNamed("pprof.labelMap", KindMap, KindStruct)
	if t.Kind() == KindMap {
		// Go 1.24 replaced the maps that readMap knows.
		if _, hasBuckets := r.Table.Named("runtime.hashGrow"); hasBuckets {
			return labelsInMap
		}
		return labelsUnknown
	}
	// Releases differ in how many structs they wrap around the slice.
	const maxWrappers = 4
	for range maxWrappers {
		if fields := t.Fields(); len(fields) == 1 {
			t = fields[0].Type
		}
	}
	if t.Kind() != KindSlice {
		return labelsUnknown
	}
	pair := t.Elem().Fields()
	isText := func(f Field, name string) bool {
		return strings.EqualFold(f.Name, name) && f.Type.Kind() == KindString
	}
	if len(pair) != 2 || !isText(pair[0], "key") || !isText(pair[1], "value") {
		return labelsUnknown
	}
	return labelsInSlice
}

// readLabels reads a pprof.labelMap, which is never changed once it is set.
func (r *Runtime) readLabels(addr uint64) map[string]string {
	if addr == 0 {
		return nil
	}
	switch r.labels {
	case labelsInMap:
		return r.readMap(r.pointer(addr))
	case labelsInSlice:
		return r.readPairs(addr)
	case labelsUnknown:
		r.warn(errUnknownLabels)
	}
	return nil
}

func (r *Runtime) readPairs(slice uint64) map[string]string {
	stringSize := 2 * r.word()
	header := r.bytes(slice, 2*r.word())
	count := min(r.at(header, r.word()), maxLabels)
	labels := map[string]string{}
	for pair := range slices.Chunk(r.bytes(r.at(header, 0), 2*stringSize*count), int(2*stringSize)) {
		labels[r.text(pair)] = r.text(pair[stringSize:])
	}
	return labels
}

// readMap reads a map[string]string as Go had them before 1.24. A bucket has
// eight hash bytes, eight keys, eight values and a link to another bucket.
func (r *Runtime) readMap(addr uint64) map[string]string {
	const slots, maxBuckets = 8, 64
	// A lower hash byte marks a slot that is empty or has been moved.
	const firstHash = 5
	word := r.word()
	stringSize := 2 * word
	bucketSize := slots + 2*slots*stringSize + word
	buckets := r.bucketsOf(addr, bucketSize)
	labels := map[string]string{}
	for i := 0; i < min(len(buckets), maxBuckets); i++ {
		bucket := r.bytes(buckets[i], bucketSize)
		if bucket == nil {
			continue
		}
		for slot := range uint64(slots) {
			if bucket[slot] < firstHash || len(labels) == maxLabels {
				continue
			}
			key := slots + slot*stringSize
			labels[r.text(bucket[key:])] = r.text(bucket[key+slots*stringSize:])
		}
		if next := r.at(bucket, bucketSize-word); next != 0 {
			buckets = append(buckets, next)
		}
	}
	return labels
}

// bucketsOf returns the addresses of the buckets in a map's arrays.
func (r *Runtime) bucketsOf(addr, bucketSize uint64) []uint64 {
	const maxLogCount = 5
	word := r.word()
	header := r.bytes(addr, 3*word+8)
	var buckets []uint64
	add := func(array, count uint64) {
		for i := uint64(0); array != 0 && i < count; i++ {
			buckets = append(buckets, array+i*bucketSize)
		}
	}
	count := uint64(1) << min(decode.Uint(header, word+1, 1), maxLogCount)
	add(r.at(header, word+8), count)
	// A map that is growing still has entries in an array of half the size.
	add(r.at(header, 2*word+8), count/2)
	return buckets
}
