// Leaky has 20 labelled goroutines that wait and, given an argument, one that
// spins. Each line of input leaks 300 more.
package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"
)

var never = make(chan int)

//go:noinline
func serve(context.Context) { <-never }

//go:noinline
func leak() { <-never }

//go:noinline
func spin(context.Context) {
	for {
	}
}

// await returns once some goroutines are parked.
func await(parked int) {
	buffer := make([]byte, 1<<20)
	for strings.Count(string(buffer[:runtime.Stack(buffer, true)]), "[chan receive") < parked {
		runtime.Gosched()
	}
}

func main() {
	const setPtracer = 0x59616d61
	syscall.RawSyscall(syscall.SYS_PRCTL, setPtracer, ^uintptr(0), 0)
	runtime.GOMAXPROCS(4)
	parked := 20
	for i := 0; i < parked; i++ {
		go pprof.Do(context.Background(), pprof.Labels("tenant", "acme"), serve)
	}
	if len(os.Args) > 1 {
		go pprof.Do(context.Background(), pprof.Labels("job", "crunch"), spin)
	}
	await(parked)
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		for i := 0; i < 300; i++ {
			go leak()
		}
		parked += 300
		await(parked)
		fmt.Println("leaked")
	}
}
