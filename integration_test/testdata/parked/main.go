// parked [COUNT] parks goroutines in every way, and COUNT more on a channel.
// It answers each line of input with the runtime's own traceback of them all.
package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"syscall"
	"time"
)

var (
	never  = make(chan int)
	held   sync.Mutex
	group  sync.WaitGroup
	signal = sync.NewCond(new(sync.Mutex))
)

func receive() { <-never } // in receive

func send(c chan<- int) { c <- 1 }

func choose() {
	select {
	case <-never:
	case <-make(chan bool):
	}
}

type box[T any] struct{ c chan T }

//go:noinline
func (b *box[T]) take() T { return <-b.c }

//go:noinline
func generic[T any]() T { return (&box[T]{make(chan T)}).take() }

func panicking() {
	defer func() { receive() }()
	panic("on purpose")
}

func faulting(p *int) {
	defer receive()
	*p = 1
}

//go:noinline
func deep(n int) int {
	var pad [1024]byte
	if n == 0 {
		receive()
	}
	return deep(n-1) + int(pad[n])
}

func inSyscall() {
	var ends [2]int
	_ = syscall.Pipe(ends[:])
	_, _ = syscall.Read(ends[0], make([]byte, 1))
}

func onNetwork() {
	listener, err := net.Listen("unix", fmt.Sprintf("@parked-%d", os.Getpid()))
	if err != nil {
		panic(err)
	}
	_, _ = listener.Accept()
}

type waiter interface{ Wait() }

func labelled(context.Context) { receive() }

func worker() { receive() }

var spun int

//go:noinline
func spinInner() {
	for {
		spun++
	}
}

//go:noinline
func spinOuter() { spinInner() }

//go:noinline
func watchClock() {
	for time.Now().Year() > 0 {
	}
}

func main() {
	syscall.RawSyscall(syscall.SYS_PRCTL, 0x59616d61, ^uintptr(0), 0) // PR_SET_PTRACER, for Yama
	held.Lock()
	group.Add(1)
	go receive()
	go send(make(chan int))
	go choose()
	go func() { select {} }()
	go func() { held.Lock() }()
	go waiter(&group).Wait()
	go func() { signal.L.Lock(); signal.Wait() }()
	go time.Sleep(time.Hour)
	go generic[string]()
	go panicking()
	go faulting(nil)
	go deep(40)
	go inSyscall()
	go onNetwork()
	go func() { runtime.LockOSThread(); receive() }()
	for i := 0; i < 3; i++ {
		go pprof.Do(context.Background(), pprof.Labels("tenant", "acme", "request", strconv.Itoa(i)), labelled)
	}
	if len(os.Args) > 1 && os.Args[1] == "busy" {
		go spinOuter()
		go watchClock()
	} else if len(os.Args) > 2 && os.Args[1] == "exec" {
		fmt.Println("ready")
		_, _ = syscall.ForkExec(os.Args[2], os.Args[2:], nil)
	} else if len(os.Args) > 1 {
		for n, _ := strconv.Atoi(os.Args[1]); n > 0; n-- {
			go worker() // starts worker
		}
	}
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		if input.Text() == "gc" {
			runtime.GC()
		}
		all := make([]byte, 1<<20)
		fmt.Printf("%s\nend of traceback\n", all[:runtime.Stack(all, true)])
	}
}
