package ptrace

import (
	"errors"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/procfs"
)

// The arguments of io_uring_enter, and its flag for waiting.
const (
	ringFile, ringToSubmit, ringMinComplete, ringFlags = 0, 1, 2, 3

	ringGetEvents  = 1
	ringRegistered = 16
)

// ringPatience is how long we stay with a thread that waits for completions.
const ringPatience = 250 * time.Millisecond

// ringWaitWasCut reports whether io_uring_enter is returning without the
// completions that it was to wait for. Once it has submitted something it
// returns that count, and no error shows the interruption.
func (h *Held) ringWaitWasCut(call Return) bool {
	wanted := uint32(call.Args[ringMinComplete])
	waits := call.Args[ringFlags]&ringGetEvents != 0 && wanted > 0
	if call.Name != "io_uring_enter" || !waits || call.Result != int64(uint32(call.Args[ringToSubmit])) {
		return false
	}
	if call.Args[ringFlags]&ringRegistered != 0 {
		// The ring is named by an index, which /proc cannot look up.
		return call.Args[ringFile] != noArgument
	}
	if !strings.HasPrefix(procfs.Root.Link(h.descriptorPath("fd", call.Args[ringFile])), ring) {
		return false
	}
	// A kernel that does not show these reads as having no completions.
	info := procfs.Fields(procfs.Root.Text(h.descriptorPath("fdinfo", call.Args[ringFile])))
	return uint32(info.Number("CqTail")-info.Number("CqHead")) < wanted
}

// finishRingWait has the thread wait for its completions, and reports whether
// it did. The same call again would find nothing to submit and return at once.
// So the thread makes it with a count of 0, and then gets back the registers,
// and with them the result, of the first.
func (h *Held) finishRingWait() bool {
	// A filter sees arguments, and has allowed only the thread's own.
	if h.status().Filtered() {
		return false
	}
	waitOnly := h.regs.rewound(h.returning)
	waitOnly.set(h.regs.arch.SyscallArgs[ringToSubmit], 0)
	h.writeRegisters(waitOnly)
	defer h.writeRegisters(h.regs)
	if !h.runToCallEntry() {
		// A signal would have ended the wait without us, too.
		return true
	}
	if _, err := h.step(ringPatience); !errors.Is(err, ErrNoStop) {
		return true
	}
	_ = request(unix.PTRACE_INTERRUPT, h.tid, 0, 0)
	_, _ = h.awaitStop(time.Now().Add(stepPatience))
	return false
}
