package module

// A PerFile keeps one value for each file, and lets it go with the file. A map
// from files to values would keep every file mapped for ever. A value may
// point to its file. The zero PerFile is ready, is safe for concurrent use, and
// must not be copied.
type PerFile[T any] struct {
	// Variables of size zero may share an address, and the address is the key.
	_ byte
}

// Get returns the value of a file, or nil. The file may be nil.
func (p *PerFile[T]) Get(f *File) *T {
	if f == nil {
		return nil
	}
	stored, _ := f.attached.Load(p)
	value, _ := stored.(*T)
	return value
}

// Set gives a file its value.
func (p *PerFile[T]) Set(f *File, value *T) { f.attached.Store(p, value) }
