package output

import "encoding/binary"

// A message is an encoded protocol buffer. pprof's own package would do, but
// it compiles its legacy parsers at every start of gostack.
type message []byte

func (m message) number(field int, n uint64) message {
	if n == 0 {
		return m
	}
	return binary.AppendUvarint(binary.AppendUvarint(m, uint64(field)<<3), n)
}

// bytes adds a string, a message or a packed list.
func (m message) bytes(field int, data []byte) message {
	const lengthDelimited = 2
	m = binary.AppendUvarint(m, uint64(field)<<3|lengthDelimited)
	return append(binary.AppendUvarint(m, uint64(len(data))), data...)
}
