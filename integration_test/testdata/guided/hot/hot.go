// Package hot has a call that the compiler inlines only when a profile shows
// it to be hot. It imports nothing, so that building it with a profile is quick.
package hot

var State uint64 = 1

//go:noinline
func Loop() {
	for i := 0; i < 1000; i++ {
		State = step(State)
	}
	State = mix(State, 0) // the cold call
}

// step is always inlined, so its start line comes from the tree of inlined calls.
func step(x uint64) uint64 {
	return mix(x, 1000) // the hot call
}

func mix(x uint64, rounds int) uint64 {
	for i := 0; i < rounds; i++ {
		x ^= x<<13 + x>>7 + x<<17 + x>>3
		x ^= x<<11 + x>>5 + x<<19 + x>>9
		x ^= x<<23 + x>>2 + x<<29 + x>>4
		x ^= x<<31 + x>>6 + x<<37 + x>>8
		x ^= x<<41 + x>>1 + x<<43 + x>>10
	}
	return x
}
