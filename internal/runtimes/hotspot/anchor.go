package hotspot

import "gostack/internal/runtimes/hotspot/vmstructs"

// An anchor is the VM's record of the last Java frame of a thread that has left Java for C or C++.
type anchorLayout struct{ sp, pc, fp vmstructs.Field }

func findAnchorLayout(need *vmstructs.Needs) anchorLayout {
	return anchorLayout{
		sp: need.Field("JavaFrameAnchor::_last_Java_sp"), pc: need.Field("JavaFrameAnchor::_last_Java_pc"),
		fp: need.Field("JavaFrameAnchor::_last_Java_fp"),
	}
}

// in reads a copy of an anchor. Its sp is 0 while the thread is in Java.
func (l *anchorLayout) in(anchor []byte) position {
	return position{pc: l.pc.In(anchor), sp: l.sp.In(anchor), fp: l.fp.In(anchor)}
}

// anchorAt reads an anchor that a call into Java has saved on the stack.
func (u *unwinder) anchorAt(addr uint64) position {
	l := &u.anchor
	var at position
	at.pc, _ = u.stack.Word(addr + l.pc.Offset)
	at.sp, _ = u.stack.Word(addr + l.sp.Offset)
	at.fp, _ = u.stack.Word(addr + l.fp.Offset)
	if at.sp <= addr {
		return position{}
	}
	return at
}

// isUsable reports whether the anchor of a thread with some sp leads to a frame. A
// stub sets it before its call, and until then an older return address lies below.
func isUsable(anchor position, sp uint64) bool {
	return anchor.sp != 0 && (anchor.pc != 0 || sp < anchor.sp)
}

// complete fills in the pc of an anchor, which x86 leaves where the call put it.
func (u *unwinder) complete(anchor position) position {
	if anchor.pc == 0 && anchor.sp != 0 {
		anchor.pc, _ = u.stack.Word(anchor.sp - word)
	}
	return u.unsigned(anchor)
}

// anchorAbove returns the nearest anchor at or above an address on the stack, or the zero value.
func (u *unwinder) anchorAbove(sp uint64) position {
	for _, anchor := range u.anchors {
		if anchor.sp >= sp {
			return u.complete(anchor)
		}
	}
	return position{}
}

// anchoredSP returns the sp of a stub's frame, without what it has pushed or aligned for a call of C++.
func (u *unwinder) anchoredSP(at position, b *blob) uint64 {
	const mostPushed = 128
	if anchor := u.anchorAbove(at.sp); anchor.sp-at.sp <= mostPushed && b.Holds(anchor.pc) {
		return anchor.sp
	}
	return at.sp
}
