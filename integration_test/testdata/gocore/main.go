// Gocore parks some goroutines, and panics at a line of input.
package main

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
)

const workers = 50

//go:noinline
func worker(jobs chan int) {
	<-jobs // in worker
}

//go:noinline
func giveUp() {
	panic("giving up")
}

func main() {
	jobs := make(chan int)
	for range workers {
		go worker(jobs)
	}
	for all := make([]byte, 1<<20); bytes.Count(all[:runtime.Stack(all, true)], []byte("[chan receive")) < workers; {
		runtime.Gosched()
	}
	fmt.Println("ready")
	_, _ = os.Stdin.Read(make([]byte, 1))
	giveUp()
}
