package golang

import "gostack/internal/module"

// HeldIn implements runtimes.Runtime. A goroutine's labels, and the way from
// a thread's own stack to its goroutine's, are in no sample.
func (p *plug) HeldIn(m *module.Module) string {
	if m.File.IsGo {
		return "Go"
	}
	return ""
}
