package snapshot

// IsGo reports whether a Go runtime has been found in the target.
func (t *Target) IsGo() bool { return t.golang.module != nil }

// HasGoroutineView reports whether Goroutines can read the runtime directly.
// If not, it falls back on delve, which is too slow to repeat.
func (t *Target) HasGoroutineView() bool { return t.golang.view.Load() != nil }

// Labels returns the labels of a goroutine that the last round found on a
// thread, if that round announced Goroutines.
func (t *Target) Labels(goroutine uint64) map[string]string {
	return t.golang.onThreads[goroutine].Labels
}
