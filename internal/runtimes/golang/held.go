package golang

import "gostack/internal/module"

// HeldIn implements runtimes.Runtime. A goroutine's labels are in no sample,
// and only some of the ways from a thread's own stack to its goroutine's.
func (p *plug) HeldIn(m *module.Module) string {
	if m.File.IsGo {
		return "Go"
	}
	return ""
}
