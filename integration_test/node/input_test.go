package node_test

import (
	"strings"
	"testing"

	tb "gostack/internal/testbed"
)

func TestAV8ThatCannotBeReadGetsNativeFramesAndOneNote(t *testing.T) {
	for flags, want := range map[string]string{
		"":                                "it embeds V8, and only node's can be read",
		"-DMAJOR=10 -DMINOR=2":            "it has V8 10.2, and this gostack knows those of Node 20, 22, 24 and 26",
		"-DMAJOR=13 -DMINOR=6":            "it is Node 24, but it does not export v8dbg_TaggedSize",
		"-DMAJOR=14 -DMINOR=6 -DTAGGED=4": "it is Node 26, but its v8dbg_TaggedSize is 4, and not 8",
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			program := tb.Compile(t, "gcc", "node/lookalike.c", append(strings.Fields(flags), "-rdynamic")...)
			p := tb.Dump(t, "--no-lines", tb.StartAsleep(t, program).ID())
			tb.WantWhole(t, p.Threads[0], "main")
			if len(p.Notes) != 1 || p.Notes[0] != "its JavaScript frames are not shown: "+want {
				t.Fatalf("the notes are %q", p.Notes)
			}
		})
	}
}
