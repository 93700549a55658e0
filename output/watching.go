package output

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gostack/stack"
)

// namedInLine is how many members of a poll set the line of the wait itself names.
const namedInLine = 3

// A role is what a member of an epoll or poll set is to an event loop. The
// roles are in the order in which they are shown.
type role int

const (
	listenerRole role = iota
	connectionRole
	processRole
	pipeRole
	timerRole
	setRole
	// internalRole is only a summary's. It is for a connection with both ends in the process, such as asyncio wakes itself by.
	internalRole
	otherRole
)

var roleNouns = [...]string{
	listenerRole: "listener", connectionRole: "connection", processRole: "process exit", pipeRole: "pipe",
	timerRole: "timer", setRole: "epoll set", internalRole: "internal socket", otherRole: "other descriptor",
}

func roleOf(member *stack.Wait) role {
	switch member.Kind {
	case stack.WaitSocket:
		if member.Listening {
			return listenerRole
		}
		if member.Remote != "" || member.Protocol == "Unix" {
			return connectionRole
		}
	case stack.WaitPipe, stack.WaitPipeData, stack.WaitPipeRoom:
		return pipeRole
	case stack.WaitDescriptor:
		switch member.Type {
		case stack.ProcessDescriptor:
			return processRole
		case stack.TimerDescriptor:
			return timerRole
		case stack.EpollDescriptor:
			return setRole
		}
	}
	return otherRole
}

// watchingLines returns the lines that list what a wait's set holds, to stand
// under the wait's own line. They are escaped. The wait may be nil.
func watchingLines(w *stack.Wait, pid int) []string {
	if w == nil {
		return nil
	}
	lines := setLines(&w.Resource, pid, "")
	for i, line := range lines {
		lines[i] = Escape(line)
	}
	return lines
}

func setLines(set *stack.Resource, pid int, indent string) []string {
	if set.Crowded > 0 {
		return []string{indent + "its set was not read: " + crowdedReason(set)}
	}
	members := slices.Clone(set.Watching)
	slices.SortStableFunc(members, func(a, b stack.Wait) int { return cmp.Compare(roleOf(&a), roleOf(&b)) })
	namesAll := set.Kind == stack.WaitPoll && len(members)+set.Unlisted <= namedInLine
	var lines []string
	others := set.Unlisted
	for i := range members {
		member := &members[i]
		if namesAll && !saysMore(member) {
			continue
		}
		line := indent + "watches " + memberText(member, pid)
		if member.Alike > 0 {
			line += "; and " + strconv.Itoa(member.Alike) + " more like it"
		}
		lines = append(lines, line)
		lines = append(lines, setLines(&member.Resource, pid, indent+"  ")...)
		others -= member.Alike
	}
	if others > 0 {
		lines = append(lines, indent+"watches "+count(others, "more descriptor"))
	}
	return lines
}

// crowdedReason says why an epoll set was not read.
func crowdedReason(set *stack.Resource) string {
	return "the process has up to " + count(set.Crowded, "descriptor") + ", and listing so many would hold it up"
}

// saysMore reports whether a member's own line has more than the line of its wait.
func saysMore(member *stack.Wait) bool {
	switch roleOf(member) {
	case processRole, timerRole, setRole:
		return true
	case listenerRole:
		return member.Pending > 0 || member.Local == ""
	case connectionRole, pipeRole, internalRole, otherRole:
	}
	return member.Unread > 0 || member.Unsent > 0
}

func memberText(member *stack.Wait, pid int) string {
	var text string
	switch roleOf(member) {
	case listenerRole:
		text = listenerText(member)
		if member.Pending > 0 {
			text += ", with " + count(member.Pending, "connection") + " to accept"
		}
	case processRole:
		text = "the exit of a process"
		if len(member.Holders) > 0 {
			text = "the exit of " + partiesText(member.Holders, 0)
		}
	case timerRole:
		text = timerText(member)
	case setRole:
		text = "another epoll set"
	case connectionRole, pipeRole, internalRole, otherRole:
		text = WaitObject(member, pid) + queuesText(member)
		if member.Kind == stack.WaitDescriptor {
			// Those words have the descriptor already.
			return text
		}
	}
	return text + " (" + descriptorText(&member.Resource) + ")"
}

func listenerText(member *stack.Wait) string {
	return strings.TrimSpace(member.Protocol + " listener on " + cmp.Or(member.Local, member.Path))
}

func timerText(member *stack.Wait) string {
	if member.RemainingNS == 0 && member.IntervalNS == 0 {
		return "a timer that is not set"
	}
	text := "a timer, due in " + duration(time.Duration(member.RemainingNS))
	if member.IntervalNS > 0 {
		text += " and then every " + duration(time.Duration(member.IntervalNS))
	}
	return text
}

func queuesText(member *stack.Wait) string {
	text := ""
	if member.Unread > 0 {
		text += ", " + count(member.Unread, "byte") + " unread"
	}
	if member.Unsent > 0 {
		text += ", " + count(member.Unsent, "byte") + " not yet taken by the peer"
	}
	return text
}

// A census sums up a set, with the sets inside it.
type census struct {
	// named has the words for the members that a summary names one by one.
	named  [len(roleNouns)][]string
	counts [len(roleNouns)]int
	// unexamined counts the members that were not looked at, and may have any role.
	unexamined int
}

func (c *census) add(set *stack.Resource, pid int) {
	const mostNamed = 3
	others := set.Unlisted
	for i := range set.Watching {
		member := &set.Watching[i]
		others -= member.Alike
		r := roleOf(member)
		if r == setRole && len(member.Watching) > 0 {
			c.add(&member.Resource, pid)
			continue
		}
		if r == connectionRole && member.Remote == "" && len(member.Holders) > 0 && len(outsideHolders(member, pid)) == 0 {
			r = internalRole
		}
		c.counts[r] += 1 + member.Alike
		if name := briefName(member, pid); name != "" && len(c.named[r]) < mostNamed {
			c.named[r] = append(c.named[r], name)
		}
	}
	c.unexamined += max(others, 0)
}

func outsideHolders(member *stack.Wait, pid int) []stack.Party {
	return slices.DeleteFunc(slices.Clone(member.Holders), func(p stack.Party) bool { return p.PID == pid })
}

// briefName names a member that leads out of the process. It is "" for any other.
func briefName(member *stack.Wait, pid int) string {
	outside := outsideHolders(member, pid)
	r := roleOf(member)
	switch {
	case r == listenerRole:
		return listenerText(member)
	case r == connectionRole && member.Remote != "":
		return "a connection with " + member.Remote
	case len(outside) != 1:
		return ""
	case r == connectionRole:
		return "a connection with " + partyText(outside[0], pid)
	case r == processRole:
		return "the exit of " + partyText(outside[0], pid)
	case member.Kind == stack.WaitPipeData:
		return "a pipe from " + partyText(outside[0], pid)
	case member.Kind == stack.WaitPipeRoom:
		return "a pipe to " + partyText(outside[0], pid)
	}
	return ""
}

// watchingSummary words a wait's set for one line, listeners first, such as
// "TCP listener on 127.0.0.1:80, 12 connections, 1 timer". It is escaped, and
// empty if the wait is nil or nothing is known of its set.
func watchingSummary(w *stack.Wait, pid int) string {
	if w == nil {
		return ""
	}
	if w.Crowded > 0 {
		return "an epoll set that was not read: " + crowdedReason(&w.Resource)
	}
	var c census
	c.add(&w.Resource, pid)
	var parts []string
	for r, noun := range roleNouns {
		total := c.counts[r]
		named := slices.Compact(c.named[r])
		switch {
		case total == 0:
		case role(r) == listenerRole && total > len(named):
			parts = append(parts, named...)
			parts = append(parts, count(total-len(named), "more "+noun))
		case role(r) == listenerRole, total == 1 && len(named) == 1:
			parts = append(parts, named...)
		case role(r) == otherRole && len(parts) == 0:
			parts = append(parts, count(total, "descriptor"))
		default:
			parts = append(parts, count(total, noun))
		}
	}
	if c.unexamined > 0 {
		parts = append(parts, count(c.unexamined, "descriptor")+" not examined")
	}
	return Escape(strings.Join(parts, ", "))
}
