// Two goroutines go Go > C > Go > C. One then blocks in C, and the other calls
// back once more and parks. A thread that C started calls into Go as well.
package main

/*
void c_outer(int), c_inner(int), c_start_thread(void);
*/
import "C"

import (
	"fmt"
	"os"
	"sync"
)

var arrived sync.WaitGroup

//export goMiddle
func goMiddle(park C.int) {
	arrived.Done()
	C.c_inner(park)
}

//export goPark
func goPark() { select {} }

func goOuter(park C.int) { C.c_outer(park) }

func main() {
	arrived.Add(3)
	go goOuter(0)
	go goOuter(1)
	C.c_start_thread()
	arrived.Wait()
	fmt.Println("ready")
	_, _ = os.Stdin.Read(make([]byte, 1))
}
