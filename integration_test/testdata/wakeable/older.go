//go:build !go1.24

package main

func startNewer() {}
func wakeNewer()  {}
