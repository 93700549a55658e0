package goroutine

import "gostack/internal/format/decode"

// maxLabels bounds the labels of one goroutine.
const maxLabels = 128

// readLabels reads a pprof.labelMap, which is never changed once it is set.
func (r *Runtime) readLabels(addr uint64) map[string]string {
	if addr == 0 {
		return nil
	}
	labels := map[string]string{}
	if r.labelsInMap {
		r.readMap(r.pointer(addr), labels)
		return labels
	}
	text := 2 * r.word()
	header := r.bytes(addr, text)
	pairs := r.bytes(r.at(header, 0), 2*text*min(r.at(header, r.word()), maxLabels))
	for ; len(pairs) > 0; pairs = pairs[2*text:] {
		labels[r.text(pairs)] = r.text(pairs[text:])
	}
	return labels
}

// readMap reads a map[string]string as Go had them before 1.24: buckets of
// eight hash bytes, eight keys, eight values and a link.
func (r *Runtime) readMap(addr uint64, into map[string]string) {
	const slots, firstHash, maxBuckets = 8, 5, 64
	w := r.word()
	header := r.bytes(addr, 3*w+8)
	count := uint64(1) << min(decode.Uint(header, w+1, 1), 5)
	size := slots + 4*slots*w + w
	var buckets []uint64
	// A map that is growing still has entries in an array half the size.
	for array, n := range map[uint64]uint64{r.at(header, w+8): count, r.at(header, 2*w+8): count / 2} {
		for i := uint64(0); array != 0 && i < n; i++ {
			buckets = append(buckets, array+i*size)
		}
	}
	for i := 0; i < min(len(buckets), maxBuckets); i++ {
		bucket := r.bytes(buckets[i], size)
		for slot := uint64(0); bucket != nil && slot < slots && len(into) < maxLabels; slot++ {
			if key := slots + 2*w*slot; bucket[slot] >= firstHash {
				into[r.text(bucket[key:])] = r.text(bucket[key+2*w*slots:])
			}
		}
		if next := r.at(bucket, size-w); next != 0 {
			buckets = append(buckets, next)
		}
	}
}
