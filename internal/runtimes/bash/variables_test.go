package bash

import (
	"encoding/binary"
	"slices"
	"testing"
)

// The addresses of a 64-bit array's parts in fakeArray.
const (
	arrayAt, headAt, firstAt, secondAt, textAt = 8, 32, 64, 96, 128
	nextField, previousField                   = 16, 24
)

// fakeArray returns memory that holds an array of two values, after some words have been changed.
func fakeArray(changes map[int]uint64) *memory {
	data := make([]byte, textAt+4)
	put := func(at int, words ...uint64) {
		for i, word := range words {
			binary.LittleEndian.PutUint64(data[at+8*i:], word)
		}
	}
	put(arrayAt, headAt)
	put(headAt, ^uint64(0), 0, firstAt, secondAt)
	put(firstAt, 0, textAt, secondAt, headAt)
	put(secondAt, 1, textAt+2, headAt, firstAt)
	copy(data[textAt:], "a\x00b\x00")
	for at, word := range changes {
		put(at, word)
	}
	return &memory{word: 8, read: func(p []byte, addr uint64) int { return copy(p, data[min(addr, uint64(len(data))):]) }}
}

func TestAnArrayIsReadUpToALimit(t *testing.T) {
	for limit, want := range map[int][]string{1: {"a"}, 10: {"a", "b"}} {
		mem := fakeArray(nil)
		if got := (&shell{}).elements(mem, variable{value: arrayAt}, limit); mem.failed || !slices.Equal(got, want) {
			t.Errorf("got %q and failed = %v, want %q", got, mem.failed, want)
		}
	}
}

func TestABrokenArrayIsRefused(t *testing.T) {
	for name, changes := range map[string]map[int]uint64{
		"a cycle that misses the head": {secondAt + nextField: firstAt},
		"a link that is half made":     {secondAt + previousField: headAt},
		"a link to nowhere":            {firstAt + nextField: 1 << 40},
		"a value that is nowhere":      {firstAt + 8: 1 << 40},
		"another layout":               {arrayAt: firstAt},
	} {
		mem := fakeArray(changes)
		got := (&shell{}).elements(mem, variable{value: arrayAt}, maxCalls)
		if !mem.failed {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
