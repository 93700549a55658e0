package main

// #include <stdint.h>
// void call_back_later(uintptr_t handle);
// void call_back_from_thread(uintptr_t handle);
import "C"

import "runtime/cgo"

//export release
func release(handle C.uintptr_t) {
	h := cgo.Handle(handle)
	c := h.Value().(chan int)
	h.Delete()
	inner := waiter()
	go close(inner)
	close(c)
}

// throughC has C end two waits: from a call of ours, and from a thread of its own.
func throughC() {
	c := waiter()
	C.call_back_later(C.uintptr_t(cgo.NewHandle(waiter())))
	C.call_back_from_thread(C.uintptr_t(cgo.NewHandle(waiter())))
	close(c)
}
