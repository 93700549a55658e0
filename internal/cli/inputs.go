package cli

import (
	"debug/elf"
	"fmt"
	"io"
	"os"

	"gostack/internal/supervise"
)

// An input is a file that a command reads, and so must not write.
type input struct {
	name string
	info os.FileInfo
}

// inputsOf lists the files that a command line names for reading. One that
// cannot be found is left for the command to report.
func inputsOf(c *command, args, child []string) []input {
	var paths []string
	if c == &coreCommand || c == &reportCommand {
		paths = args
	}
	if len(child) > 0 {
		program, _ := supervise.Find(child[0])
		paths = []string{"-", program}
	}
	var inputs []input
	for _, path := range paths {
		name := path
		info, err := os.Stat(path)
		if path == "-" {
			name = "standard input"
			info, err = os.Stdin.Stat()
		}
		// A terminal, a socket or /dev/null can be read and written with no loss.
		if err == nil && info.Mode().IsRegular() {
			inputs = append(inputs, input{name, info})
		}
	}
	return inputs
}

// refuseInput returns an error if an output is one of the inputs, by any name.
func refuseInput(name string, output os.FileInfo, inputs []input) error {
	for _, in := range inputs {
		if os.SameFile(output, in.info) {
			return misuse(fmt.Sprintf("the output (%s) is the same file as an input (%s); write to another file", name, in.name))
		}
	}
	return nil
}

// refuseELF protects the inputs that no argument names: programs, libraries and
// debug files, which are found only once the work has begun.
func refuseELF(path string) error {
	if !isELF(path) {
		return nil
	}
	return misuse(fmt.Sprintf("the output (%s) is a program, library or core, which may be an input; write to another file", path))
}

func isELF(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	magic := make([]byte, len(elf.ELFMAG))
	_, err = io.ReadFull(file, magic)
	return err == nil && string(magic) == elf.ELFMAG
}
