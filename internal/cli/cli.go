// Package cli is gostack's command line. It alone knows flags, exit codes and
// the terminal.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"

	ucli "github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"gostack/internal/cli/demo"
	"gostack/internal/delve"
	"gostack/internal/host"
	"gostack/internal/supervise"
	"gostack/output"
)

// Exit codes.
const (
	exitOK       = 0
	exitFailed   = 1
	exitUsage    = 2
	exitTimedOut = 124
	// The rest are those of "run", as timeout(1) has them.
	exitRunFailed     = 125
	exitNotExecutable = 126
	exitNotFound      = 127
)

// A usageError is a mistake on the command line.
type usageError struct{ error }

func misuse(message string) error { return usageError{errors.New(message)} }

// messages is standard error. A profile replaces it with one that can be hurried.
var messages atomic.Pointer[outlet]

func init() { messages.Store(&outlet{file: os.Stderr}) }

// say writes one message. It may hold text that a target chose.
func say(message string) { fmt.Fprintln(messages.Load(), "gostack: "+output.Escape(message)) }

// A command is one of gostack's commands. The dump has no name.
type command struct {
	name, arguments, usage, description string
	flags                               []flagGroup
	// defaults, unless nil, changes those of some flags.
	defaults func(*settings)
	run      func(*invocation) (exitCode int, err error)
}

// An invocation is a parsed command line.
type invocation struct {
	*settings
	args []string
	// child is the command to start, for "run", "profile" and "top".
	child []string
	// interrupted is set by a command whose child died of SIGINT.
	interrupted bool
}

// An ending is how gostack is to end.
type ending struct {
	code int
	// interrupted says to die of SIGINT, as the command that we ran did.
	interrupted bool
}

func commands() []*command {
	return []*command{
		&dumpCommand,
		&demoCommand,
		&coreCommand,
		&runCommand,
		&profileCommand,
		&topCommand,
		&reportCommand,
	}
}

// Main runs gostack and returns its exit code.
func Main(args []string) int {
	if len(args) == 2 && args[1] == delve.Command {
		delve.Serve()
		return exitOK
	}
	if len(args) == 2 && args[1] == demo.Command {
		demo.Hang()
		return exitOK
	}
	if len(args) > 1 && args[1] == generateArgument {
		return printGenerated(args[2:])
	}
	host.Prepare()
	if name := filepath.Base(args[0]); name == "pstack" || name == "gstack" {
		return pstack(name, args[1:])
	}
	line := arrange(args[1:], commands())
	var end ending
	if err := newApp(line, &end).Run(append([]string{"gostack"}, line.args...)); err != nil {
		return line.command.fail(end.code, err)
	}
	if end.interrupted {
		supervise.DieOf(unix.SIGINT)
	}
	return end.code
}

// fail reports a command's error, and returns the exit code for it.
func (c *command) fail(code int, err error) int {
	var usage usageError
	if errors.As(err, &usage) {
		say(fmt.Sprintf("%v; see \"%s --help\"", err, c.title()))
		return exitUsage
	}
	say(err.Error())
	if c == &runCommand {
		return max(code, exitRunFailed)
	}
	return max(code, exitFailed)
}

func (c *command) title() string {
	if c.name == "" {
		return "gostack"
	}
	return "gostack " + c.name
}

func newApp(line commandLine, end *ending) *ucli.App {
	ucli.VersionFlag = &ucli.BoolFlag{Name: "version", Usage: "print the version and the commit", DisableDefaultText: true}
	ucli.VersionPrinter = func(c *ucli.Context) { fmt.Fprintln(c.App.Writer, "gostack", version()) }
	app := &ucli.App{
		Name: "gostack", HelpName: "gostack", Version: version(), HideHelpCommand: true, DisableSliceFlagSeparator: true,
		ExitErrHandler: func(*ucli.Context, error) {},
	}
	onUsageError := func(_ *ucli.Context, err error, _ bool) error { return usageError{reword(err, line.command)} }
	for _, c := range commands() {
		s := newSettings()
		if c.defaults != nil {
			c.defaults(s)
		}
		var flags []ucli.Flag
		if c == line.command { // The flags of the others would only slow the start.
			flags = s.flags(c.flags)
		}
		action := func(ctx *ucli.Context) error {
			in := &invocation{settings: s, args: append(ctx.Args().Slice(), s.pids...), child: line.child}
			s.leaksSet = ctx.IsSet("leaks")
			s.inputs = inputsOf(c, slices.Concat(in.args, s.bases), in.child)
			code, err := c.run(in)
			*end = ending{code, in.interrupted}
			return err
		}
		usage := c.title() + " [flags] " + c.arguments
		if c.name == "" {
			app.Usage = c.usage
			app.UsageText = usage
			app.Description = c.description
			app.Flags = flags
			app.Action = action
			app.OnUsageError = onUsageError
			continue
		}
		app.UsageText += "\n" + usage
		app.Commands = append(app.Commands, &ucli.Command{
			Name: c.name, Usage: c.usage, UsageText: usage, Description: c.description, HideHelpCommand: true,
			Flags: flags, Action: action, OnUsageError: onUsageError,
		})
	}
	return app
}

// Set by the linker in a release.
var release, commit string

func version() string {
	name := cmp.Or(release, "development build")
	revision := cmp.Or(commit, recordedRevision(), "not recorded")
	return fmt.Sprintf("%s (commit %s, %s, %s)", name, revision, runtime.Version(), runtime.GOARCH)
}

// recordedRevision returns the commit that the go command noted, or "".
func recordedRevision() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			return setting.Value
		}
	}
	return ""
}
