package output

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"gostack/stack"
)

// JSON writes a snapshot as one object on one line.
func JSON(w io.Writer, s *stack.Snapshot) error {
	out := bufio.NewWriterSize(w, 64<<10)
	shell := *s
	shell.Processes = []*stack.Process{}
	if shell.Tags == nil {
		shell.Tags = map[string]string{}
	}
	shell.Deadlocks = wordedDeadlocks(s, s.Deadlocks)
	shell.LikelyDeadlocks = wordedDeadlocks(s, s.LikelyDeadlocks)
	// Threads share their frames, so the text of a dump can be a hundred times
	// its size in memory. Lists are written an element at a time.
	rest, err := splice(out, marshal(&shell), "processes", s.Processes, func(p *stack.Process) error {
		shell := *p
		shell.Threads = []*stack.Thread{}
		shell.Goroutines = []*stack.Goroutine{}
		shell.Tasks = wordedTasks(p)
		shell.Leaks = wordedLeaks(p)
		if shell.Modules == nil {
			shell.Modules = []stack.Module{}
		}
		rest, _ := splice(out, marshal(&shell), "threads", wordedThreads(p), func(t *stack.Thread) error { return write(out, marshal(t)) })
		rest, _ = splice(out, rest, "goroutines", p.Goroutines, func(g *stack.Goroutine) error {
			worded := *g
			worded.Wait = wordedWait(g.Wait, p.PID)
			return write(out, marshal(&worded))
		})
		return write(out, rest)
	})
	if err != nil {
		return err
	}
	_ = write(out, append(rest, '\n'))
	return out.Flush()
}

func write(w io.Writer, data []byte) error {
	_, err := w.Write(data)
	return err
}

type element interface {
	*stack.Snapshot | *stack.Process | *stack.Thread | *stack.Goroutine
}

// splice writes shell up to its empty list of a name, then the elements, and
// returns the rest. No string can hold the pattern, since its quotes are escaped.
func splice[T element](out io.Writer, shell []byte, name string, elements []T, each func(T) error) (rest []byte, err error) {
	at := bytes.Index(shell, []byte(`"`+name+`":[]`)) + len(name) + len(`"":[`)
	err = write(out, shell[:at])
	for i := 0; i < len(elements) && err == nil; i++ {
		if i > 0 {
			_ = write(out, []byte{','})
		}
		err = each(elements[i])
	}
	return shell[at:], err
}

func marshal[T element](value T) []byte {
	data, _ := json.Marshal(value) // these types always encode
	return harden(data)
}

// harden escapes what JSON allows in a string but a terminal or a CI log would act on.
func harden(data []byte) []byte {
	if !bytes.ContainsFunc(data, func(r rune) bool { return r == '#' || r > '~' }) {
		return data
	}
	var out []byte
	for i, r := range string(data) {
		if unicode.IsPrint(r) && !bytes.HasPrefix(data[i:], []byte("##")) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}
