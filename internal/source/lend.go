package source

// Lend makes the copy consist of bytes that someone else has copied, such as the
// kernel. They must not change until the copy is used for something else.
func (c *Copy) Lend(addr uint64, data []byte) {
	c.Open(nil, nil)
	c.chunks = append(c.chunks, chunk{addr, data})
}
