package runtimes

import (
	"context"

	"gostack/internal/source"
)

// A LeakSearch is what a runtime is given to find the tasks that can never wake.
type LeakSearch struct {
	// Freeze holds every thread that may be stopped, and calls work meanwhile.
	// Work should only copy memory, and must itself prove that the threads which
	// are not held did not change it.
	Freeze func(ctx context.Context, work func(source.Standstill)) error
	Limit  Limit
	// Each gets each task that can never wake.
	Each func(Task)
}

// A Limit is the most memory that may be copied.
type Limit struct {
	Bytes uint64
	// Reason tells the user where the limit comes from, such as "half of the free memory".
	Reason string
}

// Leaks implements Runtime.
func (Absent) Leaks(context.Context, LeakSearch) (uint64, error) { return 0, nil }
