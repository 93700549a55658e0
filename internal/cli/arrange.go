package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A commandLine is the arguments in the order that urfave/cli needs: the
// command, the flags, then the rest. It takes a flag after an argument for
// another argument.
type commandLine struct {
	command *command
	args    []string
	child   []string
}

// arrange sorts the arguments. The first of the known commands is the default.
func arrange(args []string, known []*command) commandLine {
	line := commandLine{command: known[0]}
	var name, flags, rest []string
scan:
	for i := 0; i < len(args); i++ {
		arg := args[i]
		first := name == nil && rest == nil
		named := slices.IndexFunc(known, func(c *command) bool { return c.name == arg && arg != "" })
		switch {
		case arg == "--" && (line.command == &runCommand || line.command == &profileCommand || line.command == &topCommand):
			line.child = args[i+1:]
			break scan
		case arg == "--":
			rest = append(rest, args[i+1:]...)
			break scan
		case len(arg) > 1 && arg[0] == '-':
			flags = append(flags, arg)
			if !takesValue(strings.TrimLeft(arg, "-")) {
				continue
			}
			i++
			if i == len(args) {
				rest = nil // The missing value is then what gets reported.
				break scan
			}
			flags = append(flags, args[i])
		case first && named >= 0:
			line.command = known[named]
			name = []string{arg}
		case first && arg == "help":
			flags = append(flags, "--help")
		case line.command == &runCommand:
			line.child = args[i:] // The flags that follow are the child's own.
			break scan
		default:
			rest = append(rest, arg)
		}
	}
	line.args = slices.Concat(name, flags)
	wantsHelp := slices.Contains(flags, "--help") || slices.Contains(flags, "-h")
	if len(rest) > 0 && !wantsHelp {
		line.args = slices.Concat(line.args, []string{"--"}, rest)
	}
	return line
}

func takesValue(name string) bool {
	return slices.ContainsFunc(newSettings().table(), func(f flag) bool {
		return f.set != nil && (f.name == name || f.short == name && name != "")
	})
}

// reword puts package flag's errors in the terms of our help. They have no types,
// so only their text tells them apart.
func reword(err error, c *command) error {
	dashes := func(name string) string { return strings.Repeat("-", min(len(name), 2)) + name }
	text := err.Error()
	if name, ok := strings.CutPrefix(text, "flag provided but not defined: -"); ok {
		if slices.ContainsFunc(newSettings().table(), func(f flag) bool { return f.name == name || f.short == name }) {
			return errors.New(dashes(name) + " does not apply to this command")
		}
		if meant := suggestion(name, c); meant != "" {
			return fmt.Errorf("unknown flag %s (did you mean %s?)", dashes(name), meant)
		}
		return errors.New("unknown flag " + dashes(name))
	}
	if name, ok := strings.CutPrefix(text, "flag needs an argument: -"); ok {
		return errors.New(dashes(name) + " needs a value")
	}
	if m := regexp.MustCompile(`(?s)^invalid value (".*") for flag -([\w-]+): (.*)$`).FindStringSubmatch(text); m != nil {
		return fmt.Errorf("%s %s: %s", dashes(m[2]), m[1], m[3])
	}
	return err
}
