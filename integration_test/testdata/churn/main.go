// Goroutines start, block, grow their stacks and end without pause, under
// constant collection. The only chains are a1 > a2... > a3 and b1 > b2... > b3,
// and the calls are indirect so that no call test can vouch for them.
package main

import (
	"fmt"
	"runtime"
	"syscall"
	"time"
)

var (
	work, never    = make(chan int), make(chan int)
	callA2, callB2 func(int)
	callA3, callB3 func()
	garbage        []byte
)

func a1(n int) { callA2(n) }
func b1(n int) { callB2(n) }

func a2(n int) {
	var pad [200]byte
	if n > 0 {
		callA2(n - 1 + int(pad[n]))
	} else {
		callA3()
	}
}

func b2(n int) {
	var pad [200]byte
	if n > 0 {
		callB2(n - 1 + int(pad[n]))
	} else {
		callB3()
	}
}

func a3() { work <- 1 }
func b3() { _ = syscall.Nanosleep(&syscall.Timespec{Nsec: 1000}, nil); work <- 2 }

func worker(seed int) {
	for i := 0; i < 20; i++ {
		a1((seed + i*7) % 60)
		b1((seed + i*7) % 60)
	}
	go worker(seed + 1)
}

//go:noinline
func longParked(n int) {
	if n > 0 {
		longParked(n - 1)
	}
	<-never
}

func main() {
	syscall.RawSyscall(syscall.SYS_PRCTL, 0x59616d61, ^uintptr(0), 0) // PR_SET_PTRACER, for Yama
	callA2, callB2, callA3, callB3 = a2, b2, a3, b3
	for i := 0; i < 50; i++ {
		go longParked(5)
	}
	time.Sleep(10 * time.Millisecond)
	for i := 0; i < 50; i++ {
		go worker(i)
	}
	go func() {
		for ; ; time.Sleep(time.Millisecond) {
			garbage = make([]byte, 1<<16)
			runtime.GC()
		}
	}()
	fmt.Println("ready")
	for range work {
	}
}
