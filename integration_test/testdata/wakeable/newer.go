//go:build go1.24

package main

import (
	"runtime"
	"weak"
)

func liveByCleanup(c chan int)       { <-c; pending.Done() }
func liveByQueuedCleanup(c chan int) { <-c; pending.Done() }
func liveByWeakPointer(c chan int)   { <-c; pending.Done() }

var weakly weak.Pointer[box]

func closeIt(c chan int) { close(c) }

// startNewer leaves a cleanup in the queue, behind those that keep every goroutine for cleanups busy.
func startNewer() {
	for range runtime.GOMAXPROCS(0) {
		drop(func() { runtime.AddCleanup(new(box), func(int) { <-wake }, 0) })
	}
	drop(func() { runtime.AddCleanup(new(box), closeIt, start(liveByQueuedCleanup)) })
	runtime.AddCleanup(new(box), closeIt, start(liveByCleanup))
	weakly = weak.Make(&box{c: start(liveByWeakPointer)})
}

func wakeNewer() { close(weakly.Value().c) }
