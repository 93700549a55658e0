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

func arrange(args []string, known []*command) commandLine {
	line := commandLine{command: known[0]}
	var name, flags, rest []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		startsChild := line.command.name == "run" || line.command.name == "profile"
		named := slices.IndexFunc(known, func(c *command) bool { return c.name == arg && arg != "" })
		switch {
		case arg == "--" && startsChild:
			line.child, i = args[i+1:], len(args)
		case arg == "--":
			rest, i = append(rest, args[i+1:]...), len(args)
		case len(arg) > 1 && arg[0] == '-':
			if flags = append(flags, arg); takesValue(strings.TrimLeft(arg, "-")) {
				if i++; i == len(args) {
					rest = nil // so that the missing value is what gets reported
					break
				}
				flags = append(flags, args[i])
			}
		case name == nil && rest == nil && named >= 0:
			line.command, name = known[named], []string{arg}
		case name == nil && rest == nil && arg == "help":
			flags = append(flags, "--help")
		case line.command.name == "run":
			line.child, i = args[i:], len(args) // its flags are its own
		default:
			rest = append(rest, arg)
		}
	}
	if slices.Contains(flags, "--help") || slices.Contains(flags, "-h") {
		rest = nil
	}
	if line.args = slices.Concat(name, flags); len(rest) > 0 {
		line.args = slices.Concat(line.args, []string{"--"}, rest)
	}
	return line
}

func takesValue(name string) bool {
	return slices.ContainsFunc(newSettings().table(), func(f flag) bool {
		return f.set != nil && (f.name == name || f.short == name && name != "")
	})
}

// reword puts package flag's errors in the terms of our help.
func reword(err error) error {
	dashes := func(name string) string { return strings.Repeat("-", min(len(name), 2)) + name }
	text := err.Error()
	if name, ok := strings.CutPrefix(text, "flag provided but not defined: -"); ok {
		if slices.ContainsFunc(newSettings().table(), func(f flag) bool { return f.name == name }) {
			return errors.New(dashes(name) + " does not apply to this command")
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
