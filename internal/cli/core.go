package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"gostack/internal/dump"
	"gostack/internal/source"
	"gostack/internal/source/core"
	"gostack/internal/target"
	"gostack/stack"
)

var coreCommand = command{
	name:      "core",
	arguments: "CORE [EXECUTABLE]",
	usage:     "show the threads and goroutines in a core file, and the signal that ended it",
	description: "CORE comes from the kernel or from gcore, plain or compressed with zstd, lz4, xz or gzip;\n" +
		"- is standard input. The program and its libraries are looked for at the paths in the core,\n" +
		"and checked against it. Give EXECUTABLE if the program has moved or the core has too little\n" +
		"to check it by, and --sysroot for a core from another machine or from a container.",
	flags: []flagGroup{outputFlags, viewFlags, stackFlags, leakFlags, nameFlags},
	run:   dumpCore,
}

func dumpCore(in *invocation) (int, error) {
	switch {
	case len(in.args) == 0:
		return 0, misuse("which core file? Give its path")
	case len(in.args) > 2:
		return 0, misuse("core takes one core file, and at most one executable")
	case in.args[0] == "-" && isTerminal(os.Stdin):
		return 0, misuse("standard input is a terminal; pipe a core into it, or give a path")
	}
	to, session, err := in.prepare(os.Stdout)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	ctx, cancel := in.withDeadline(context.Background())
	defer cancel()
	result, err := in.readCore(ctx, session)
	if err != nil {
		name := in.args[0]
		if name == "-" {
			name = "standard input"
		}
		return exitFailed, fmt.Errorf("cannot read %s: %w", name, err)
	}
	return exitOK, in.show(to, result)
}

func (in *invocation) readCore(ctx context.Context, session *target.Session) (*stack.Snapshot, error) {
	image, err := openCore(ctx, in.args[0])
	if err != nil {
		return nil, err
	}
	defer image.Close()
	if len(in.args) == 2 {
		if err := image.UseExecutable(in.args[1]); err != nil {
			say(fmt.Sprintf("cannot use %s: %v", in.args[1], err))
		}
	}
	header := image.Process()
	request := in.request()
	request.Leaks = in.wantsLeaks(true)
	result, failures := dump.Image(ctx, session, source.Image{Memory: image, Threads: image}, header, request)
	if len(failures) > 0 {
		return nil, failures[0].Err
	}
	// Folded stacks and pprof have no place for a note.
	if in.output != "" || in.format != "" && in.format != "text" {
		for _, note := range header.Notes {
			say(note)
		}
	}
	// The dump describes where and when the process died, not this run.
	result.Host = cmp.Or(image.Host, "unknown")
	if !image.Time.IsZero() {
		result.Time = image.Time.UTC().Truncate(time.Millisecond)
	}
	return result, nil
}

// openCore lets unpacking have most of the time, and keeps the rest for the
// stacks in what has been unpacked by then.
func openCore(ctx context.Context, path string) (*core.Core, error) {
	if deadline, set := ctx.Deadline(); set {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/5*4)
		defer cancel()
	}
	if path == "-" {
		return core.Read(ctx, os.Stdin)
	}
	image, err := core.Open(ctx, path)
	if errors.Is(err, os.ErrPermission) {
		err = fmt.Errorf("%w; a core belongs to the user whose process left it, or to root", err)
	}
	return image, err
}
