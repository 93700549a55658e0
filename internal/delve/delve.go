// Package delve names addresses with delve's proc.BinaryInfo, in a process of
// its own. BinaryInfo panics on its own goroutines when DWARF is damaged, where
// no caller can recover, and it writes to standard error.
package delve

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/go-delve/delve/pkg/proc"
	"golang.org/x/sys/unix"

	"gostack/internal/arch"
	"gostack/internal/format/elffile"
)

// Command is the hidden argument with which gostack runs Serve.
const Command = "internal-delve"

// A Position is delve's answer for one address.
type Position struct {
	Function, File string
	Line           int
}

type request struct {
	Addresses []uint64
	// Process asks for the goroutines of a process instead.
	Process *Process
}

type response struct {
	Positions  []Position
	Goroutines []Goroutine
	Error      string
}

// A Client talks to the process that has loaded one file.
type Client struct {
	worker  *exec.Cmd
	input   io.WriteCloser
	output  *json.Decoder
	failure error
}

// patience bounds one answer. Loading takes seconds for the largest programs.
const patience = 20 * time.Second

// Start starts a worker for a file with DWARF and, unless it is nil, the memory
// of a process. The program must call Serve when its first argument is Command.
func Start(file, memory *os.File) (*Client, error) {
	c := &Client{worker: exec.Command("/proc/self/exe", Command)}
	c.worker.ExtraFiles = []*os.File{file, memory}
	// An empty PATH keeps delve from running debuginfod-find.
	c.worker.Env = []string{"PATH="}
	input, err := c.worker.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := c.worker.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.input = input
	c.output = json.NewDecoder(output)
	return c, c.worker.Start()
}

func (c *Client) ask(r request) (response, error) {
	var answer response
	if c.failure != nil {
		return answer, c.failure
	}
	timeout := time.AfterFunc(patience, func() { _ = c.worker.Process.Kill() })
	err := errors.Join(json.NewEncoder(c.input).Encode(r), c.output.Decode(&answer))
	switch inTime := timeout.Stop(); {
	case !inTime:
		c.failure = fmt.Errorf("delve gave no answer in %v", patience)
	case err != nil:
		c.failure = errors.New("delve crashed on its debug information")
	case answer.Error != "":
		c.failure = errors.New("delve: " + answer.Error)
	}
	return answer, c.failure
}

// Positions looks up link-time addresses.
func (c *Client) Positions(addresses []uint64) ([]Position, error) {
	answer, err := c.ask(request{Addresses: addresses})
	return answer.Positions, err
}

// Close ends the worker.
func (c *Client) Close() {
	_ = c.worker.Process.Kill()
	_ = c.worker.Wait()
}

// Serve is the worker. It answers until its standard input closes, which also
// ends it in the middle of an answer.
func Serve() {
	const mostMemory = 8 << 30
	_ = unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: mostMemory, Max: mostMemory})
	requests := make(chan request)
	go func() {
		for input := json.NewDecoder(os.Stdin); ; {
			var r request
			if input.Decode(&r) != nil {
				os.Exit(0)
			}
			requests <- r
		}
	}()
	var info *proc.BinaryInfo
	for r := range requests {
		var answer response
		var err error
		if r.Process != nil {
			answer.Goroutines, err = goroutines(r.Process)
		} else {
			if info == nil {
				info, err = load()
			}
			for _, addr := range r.Addresses {
				answer.Positions = append(answer.Positions, position(info, addr))
			}
		}
		if err != nil {
			answer.Error = err.Error()
		}
		_ = json.NewEncoder(os.Stdout).Encode(answer)
	}
}

const filePath = "/proc/self/fd/3"

// prepare returns an empty BinaryInfo for the worker's file, and its entry point.
func prepare() (*proc.BinaryInfo, uint64, error) {
	handle, err := os.Open(filePath)
	if err != nil {
		return nil, 0, err
	}
	defer handle.Close()
	file, err := elffile.Map(handle)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	a := arch.ForELF(file.Machine, file.Word)
	if a == nil || a == arch.ARM {
		return nil, 0, errors.New("it does not support this architecture")
	}
	return proc.NewBinaryInfo("linux", a.Name, true), file.Entry, nil
}

func load() (*proc.BinaryInfo, error) {
	info, entry, err := prepare()
	if err != nil {
		return nil, err
	}
	// delve refuses the entry point 0 that libraries have, so those get a bias.
	const libraryBias = 1 << 28
	return info, info.LoadBinaryInfo(filePath, cmp.Or(entry, libraryBias), nil)
}

func position(info *proc.BinaryInfo, addr uint64) Position {
	if info == nil || len(info.Images) == 0 {
		return Position{}
	}
	file, line, fn := info.PCToLine(addr + info.Images[0].StaticBase)
	if fn == nil {
		return Position{}
	}
	return Position{strings.TrimPrefix(fn.Name, "C."), file, line}
}
