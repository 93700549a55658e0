package explain

import (
	"testing"

	"gostack/stack"
)

func TestAnAddonsWaitIsNotAtomicsWait(t *testing.T) {
	const node = "/usr/bin/node"
	wait := stack.Frame{Language: stack.JavaScript, Function: "wait" + stack.BuiltinSuffix, Module: node}
	intoAddon := frame("v8::internal::Builtin_HandleApiCall", "", node)
	for want, frames := range map[bool][]stack.Frame{
		true:  {frame("v8::internal::Builtin_AtomicsWait", "", node), wait, intoAddon},
		false: {frame("wait_for_device", "", "/app/device.node"), intoAddon, wait},
	} {
		if got := (&Actor{Frames: frames}).InAtomicsWait(); got != want {
			t.Errorf("%v: InAtomicsWait is %t", frames, got)
		}
	}
}
