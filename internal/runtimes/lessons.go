package runtimes

import "sync"

// Lessons has what the captures of each thread have taught about its next one.
// It forgets all when it is full, since nothing tells it of threads that end.
// The zero value is empty, and it is safe for concurrent use.
type Lessons[Lesson comparable] struct {
	mu       sync.Mutex
	byThread map[int]Lesson
}

// Of returns a thread's lesson, or the zero value.
func (l *Lessons[Lesson]) Of(tid int) Lesson {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byThread[tid]
}

// Set replaces a thread's lesson.
func (l *Lessons[Lesson]) Set(tid int, learnt Lesson) {
	const maxThreads = 4096
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byThread == nil || len(l.byThread) == maxThreads {
		l.byThread = map[int]Lesson{}
	}
	l.byThread[tid] = learnt
}
