package cli

import (
	"os"

	"gostack/internal/cli/generate"
)

// generateArgument is the hidden argument that prints the manual page or a
// shell's completions.
const generateArgument = "--generate"

func printGenerated(args []string) int {
	text, known := "", false
	if len(args) == 1 {
		text, known = describe().Generate(args[0])
	}
	if !known {
		say(generateArgument + " wants one of man, bash, zsh, fish")
		return exitUsage
	}
	if _, err := os.Stdout.WriteString(text); err != nil {
		say(err.Error())
		return exitFailed
	}
	return exitOK
}

// describe uses the tables that the command line itself is built from, so that
// what is generated cannot drift from it.
func describe() generate.Program {
	program := generate.Program{Release: release}
	for _, c := range commands() {
		described := generate.Command{Name: c.name, Arguments: c.arguments, Usage: c.usage, Description: c.description}
		for _, group := range c.flags {
			described.Groups = append(described.Groups, string(group))
		}
		program.Commands = append(program.Commands, described)
	}
	for _, f := range newSettings().table() {
		program.Flags = append(program.Flags, generate.Flag{
			Group: string(f.group), Name: f.name, Short: f.short, Usage: f.usage, TakesValue: f.set != nil, Choices: f.choices,
		})
	}
	return program
}
