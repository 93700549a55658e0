// Command gostack shows where every thread and goroutine of a running process
// is, and why it waits.
package main

import (
	"os"

	"gostack/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
