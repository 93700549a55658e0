package runtimes

import "gostack/internal/module"

// HeldIn implements Runtime.
func (Absent) HeldIn(*module.Module) string { return "" }
