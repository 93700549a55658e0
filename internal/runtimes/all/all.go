// Package all lists the language runtimes. A new one is a folder beside this
// one, and a line here.
package all

import (
	"gostack/internal/runtimes"
	"gostack/internal/runtimes/bash"
	"gostack/internal/runtimes/cpython"
	"gostack/internal/runtimes/cxx"
	"gostack/internal/runtimes/golang"
	"gostack/internal/runtimes/hotspot"
	"gostack/internal/runtimes/libc"
	"gostack/internal/runtimes/perfmap"
	v8 "gostack/internal/runtimes/v8"
)

// Plugs returns the runtimes in the order in which they are asked.
func Plugs() []runtimes.Plug { return append(interpreters(), Native()...) }

// interpreters returns the runtimes that add frames of their own, which --native leaves out.
func interpreters() []runtimes.Plug {
	return []runtimes.Plug{
		cpython.New,
		bash.New,
		v8.New,
		hotspot.New,
	}
}

// Native returns the runtimes that only explain native code.
func Native() []runtimes.Plug {
	return []runtimes.Plug{
		golang.New,
		perfmap.New,
		cxx.New,
		libc.New,
	}
}
