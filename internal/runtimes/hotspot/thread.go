package hotspot

import (
	"gostack/internal/runtimes"
	"gostack/internal/runtimes/hotspot/vmstructs"
	"gostack/internal/target/trace"
	"gostack/walk"
)

type threadLayout struct{ size uint64 }

func findThreadLayout(need *vmstructs.Needs) threadLayout {
	return threadLayout{size: need.Size("JavaThread")}
}

// A reading is what was read of one Java thread while it was held. It implements runtimes.Reading.
type reading struct {
	plug *plug
	vm   *vm
	tid  int
	// thread is the address of its JavaThread, and fields is a copy of that.
	thread uint64
	fields []byte
	// frames are its Java frames, innermost first, once Calls has returned.
	frames []frame
}

// A frame is one call of a Java method.
type frame struct {
	method *method
	// bci is the index of the bytecode that it is at.
	bci int
	// sp and fp are those of the machine's frame, which inlined calls share.
	sp, fp uint64
	// interpreted is set if fp leads to an interpreter's frame. That of a native method may be one too.
	interpreted bool
}

// A method is what is known of a Method.
type method struct {
	// class and name are as Java writes them: "java.lang.Object" and "wait".
	class, name string
}

// Lead implements runtimes.Reading.
func (r *reading) Lead(*walk.Start) {}

// Calls implements runtimes.Reading.
func (r *reading) Calls([]walk.Step) []trace.Call { return nil }

// Finish implements runtimes.Reading.
func (r *reading) Finish(*trace.Trace) runtimes.Thread {
	var thread runtimes.Thread
	return thread
}
