package walk

import "slices"

// The names by which the outermost frame of a stack is known where no table says so.
var (
	processEntries = []string{"_start", "_dl_start_user", "_dlstart"}
	goEntries      = []string{"runtime.mcall", "runtime.rt0_go"}
	// threadStarters also run in the parent. They are outermost only in the new
	// thread, which is the one in which they make a call.
	threadStarters = []string{"clone", "__clone", "clone3", "__clone3", "thread_start", "runtime.clone"}
	// libcStarters are called by nothing but a program's entry point.
	libcStarters = []string{"__libc_start_main", "__libc_start_main_impl"}
)

func (w *Walker) startsProcess(s *site) bool {
	return slices.Contains(processEntries, w.identify(s).name)
}

// isEntry reports whether a site is known to be at the bottom of its stack.
func (w *Walker) isEntry(s *site) bool {
	name := w.identify(s).name
	if w.startsProcess(s) || slices.Contains(goEntries, name) {
		return true
	}
	if s.Exact {
		return false
	}
	return slices.Contains(threadStarters, name) || slices.ContainsFunc(w.arch.ThreadExits, func(exit string) bool {
		return string(w.code.Text(w.arch.CodeAddress(s.PC), len(exit))) == exit
	})
}

// calledLibcStart recognises the entry point of a program whose file is gone,
// and with it the name _start and its table, by the function that it called.
func (c *cursor) calledLibcStart() bool {
	if c.callee == nil || c.identify(c.site).End != 0 {
		return false
	}
	return slices.Contains(libcStarters, c.identify(c.callee).name)
}

// isNewborn recognises a thread that has only just come out of clone, which
// returns 0 to it. libc's table leaves those instructions out.
func (c *cursor) isNewborn() bool {
	const resultRegister = 0 // on every architecture
	result, known := c.regs.Get(resultRegister)
	return c.exact && c.site.row == nil && known && result == 0 && slices.Contains(threadStarters, c.identify(c.site).name)
}
