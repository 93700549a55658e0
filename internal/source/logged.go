package source

// Logged is a Memory that knows its files from records, as those of perf, and
// not from headers in memory. Of the files that it offers, only one that it
// marks as Same may be used.
type Logged interface {
	// BuildID returns that of the file behind a mapping, or "" if no record has it.
	BuildID(m *Mapping) string
}
