package main

var kept chan int

func Keep(c chan int) {
	if kept != nil {
		close(kept)
	}
	kept = c
}
