package output

import "gostack/internal/explain"

// loopText says what a group's state means for node's event loop. It is empty, or starts with a semicolon.
func loopText(g *explain.Group) string {
	loop := "the event loop is"
	switch {
	case g.Members != 1:
		loop = "their event loops are"
	case g.Loop != explain.NoLoop && g.Thread.TID != g.Process.PID:
		loop = "the worker's event loop is"
	}
	switch g.Loop {
	case explain.LoopBlocked:
		return "; " + loop + " blocked"
	case explain.LoopIdle:
		return "; " + loop + " idle"
	case explain.NoLoop:
	}
	return ""
}

// matchingText names the regular expression that a running group is in. It is empty, or starts with a space.
func matchingText(g *explain.Group) string {
	pattern := g.Pattern()
	if pattern == "" {
		return ""
	}
	return " the regular expression " + Escape(clip(pattern, longestName))
}
