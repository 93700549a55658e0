package core

// ReadAt implements source.Memory. What a core leaves out cannot be read: it
// may have been zeros, but also part of a file, or marked MADV_DONTDUMP.
func (c *Core) ReadAt(p []byte, addr uint64) (n int) {
	for n < len(p) {
		s := holder(c.loads, addr)
		if s == nil || addr-s.addr >= s.fileSize {
			break
		}
		part := p[n:][:min(uint64(len(p)-n), s.fileSize-(addr-s.addr))]
		got := readInto(part, c.file, s.offset+(addr-s.addr))
		n += got
		addr += uint64(got)
		if got < len(part) {
			break
		}
	}
	return n
}

// memory returns as many of n bytes at an address as the core holds.
func (c *Core) memory(addr uint64, n int) []byte {
	data := make([]byte, n)
	return data[:c.ReadAt(data, addr)]
}
