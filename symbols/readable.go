package symbols

// Readable returns the name that frames show for a linker's name.
func Readable(name string) string { return readable(name) }
