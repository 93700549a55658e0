// Package demo is a small program that hangs, for "gostack demo" to dump. It
// is gostack itself, run again, so that it needs no compiler.
package demo

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"gostack/internal/procfs"
)

// Command is the hidden argument with which gostack runs Hang.
const Command = "internal-demo"

type account struct {
	sync.Mutex
	balance int
}

var checking, savings account

// transfer takes its locks in the order of its arguments, so two transfers in
// opposite directions can deadlock. bothStarted makes sure that they do.
func transfer(from, to *account, amount int, bothStarted *sync.WaitGroup) {
	from.Lock()
	defer from.Unlock()
	bothStarted.Done()
	bothStarted.Wait()
	to.Lock()
	defer to.Unlock()
	from.balance, to.balance = from.balance-amount, to.balance+amount
}

// Hang deadlocks two goroutines, says so with one byte, and waits for its
// input to end. So it never outlives its parent.
func Hang() {
	var bothStarted sync.WaitGroup
	bothStarted.Add(2)
	go transfer(&checking, &savings, 10, &bothStarted)
	go transfer(&savings, &checking, 20, &bothStarted)
	for all := make([]byte, 16<<10); bytes.Count(all[:runtime.Stack(all, true)], []byte("[sync.Mutex.Lock")) < 2; {
		runtime.Gosched()
	}
	threads, _ := filepath.Glob("/proc/self/task/*/comm")
	for _, name := range threads {
		_ = os.WriteFile(name, []byte("bank"), 0)
	}
	fmt.Print("!")
	awaitOrders()
}

func awaitOrders() {
	var order [1]byte
	_, _ = os.Stdin.Read(order[:])
}

// Start starts the program and waits until it hangs. Call end to end it.
func Start() (pid int, end func(), err error) {
	child := exec.Command("/proc/self/exe", Command)
	child.Env = []string{"GOMAXPROCS=1"} // fewer idle threads to read past
	input, inputErr := child.StdinPipe()
	output, outputErr := child.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, child.Start()); err != nil {
		return 0, nil, err
	}
	end = func() {
		_ = input.Close()
		_ = child.Process.Kill()
		_ = child.Wait()
	}
	if _, err := output.Read(make([]byte, 1)); err != nil {
		end()
		return 0, nil, fmt.Errorf("it ended before it hung: %w", err)
	}
	awaitRest(child.Process.Pid)
	return child.Process.Pid, end, nil
}

// awaitRest gives the threads a second to fall asleep. The runtime's own would
// be in the dump while they run, and its monitor naps before it sleeps.
func awaitRest(pid int) {
	const calmLooks = 3
	calm := 0
	for stop := time.Now().Add(time.Second); calm < calmLooks && time.Now().Before(stop); time.Sleep(time.Millisecond) {
		calm++
		if isAwake(pid) {
			calm = 0
		}
	}
}

func isAwake(pid int) bool {
	threads, _ := filepath.Glob(procfs.Path(pid, "task/*/stat"))
	return slices.ContainsFunc(threads, func(path string) bool {
		stat, _ := procfs.Root.Stat(path) // The dump tells of a process that has gone.
		return stat.State == 'R' || stat.State == 'D'
	})
}
