// A Go library for hard.c to load.
package main

/*
static void call(void *callback) { ((void (*)(void))callback)(); __asm__ volatile("" ::: "memory"); }
*/
import "C"

import "unsafe"

func background(started chan<- bool) {
	started <- true
	select {} // in background
}

//export library_entry
func library_entry(callback unsafe.Pointer) {
	started := make(chan bool)
	go background(started)
	<-started
	C.call(callback)
}

func main() {}
