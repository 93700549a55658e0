// Package crash has what is common to all causes of a crash: the thread that
// took the fatal signal, bounded reads of its memory, and the test for a stack
// overflow. It knows no language, and makes no words.
package crash

import (
	"bytes"
	"strings"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/source"
	"gostack/stack"
	"gostack/walk"
)

// MaxMessage bounds a message, in bytes. A damaged one may have no end.
const MaxMessage = 2048

// A Scene is the thread that took a fatal signal, in the memory that it left.
type Scene struct {
	Signal *stack.Signal
	Arch   *arch.Arch
	// ThreadPointer leads to its thread-local variables. It is 0 if that is not known.
	ThreadPointer uint64
	// Steps are its innermost frames, however few the user asked to see.
	Steps    []walk.Step
	Mappings source.Mappings
	// Read reads memory, and returns how many bytes it could.
	Read func(p []byte, addr uint64) int
}

// WordSize returns the size of a pointer.
func (s *Scene) WordSize() uint64 { return uint64(s.Arch.Word) }

// Bytes returns as many of n bytes at an address as can be read.
func (s *Scene) Bytes(addr, n uint64) []byte {
	data := make([]byte, n)
	return data[:s.Read(data, addr)]
}

// Word returns the pointer at an address, or 0.
func (s *Scene) Word(addr uint64) uint64 {
	return decode.Uint(s.Bytes(addr, s.WordSize()), 0, s.Arch.Word)
}

// Words returns as many of the pointers in a span as can be read.
func (s *Scene) Words(span source.Span) []uint64 {
	const most = 64 << 10
	data := s.Bytes(span.Start, min(span.End-span.Start, most))
	words := make([]uint64, len(data)/s.Arch.Word)
	for i := range words {
		words[i] = decode.Uint(data, uint64(i)*s.WordSize(), s.Arch.Word)
	}
	return words
}

// Text returns the text of a length at an address. cut is set if it is only the start.
func (s *Scene) Text(addr, length uint64) (text string, cut bool) {
	data := s.Bytes(addr, min(length, MaxMessage))
	return withoutNewline(data), len(data) > 0 && uint64(len(data)) < length
}

// CText is Text for a string that ends with a zero.
func (s *Scene) CText(addr uint64) (text string, cut bool) {
	data, _, ended := bytes.Cut(s.Bytes(addr, MaxMessage), []byte{0})
	return withoutNewline(data), len(data) > 0 && !ended
}

func withoutNewline(data []byte) string { return strings.TrimRight(string(data), "\n") }
