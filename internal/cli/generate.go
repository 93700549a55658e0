package cli

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// generateArgument is the hidden argument that prints the manual page or a
// shell's completions. They come from the tables that the command line itself
// is built from, and so cannot drift from it.
const generateArgument = "--generate"

func generate(args []string) int {
	generators := map[string]func() string{"man": manPage, "bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}
	if len(args) != 1 || generators[args[0]] == nil {
		say(generateArgument + " wants one of man, bash, zsh, fish")
		return exitUsage
	}
	if _, err := os.Stdout.WriteString(generators[args[0]]()); err != nil {
		say(err.Error())
		return exitFailed
	}
	return exitOK
}

// builtinFlags are those that urfave/cli adds. Only the dump has the second.
var builtinFlags = []flag{
	{name: "help", short: "h", usage: "show help"},
	{name: "version", usage: "print the version and the commit"},
}

// allFlags returns every flag that a command takes.
func (c *command) allFlags() []flag {
	flags := slices.DeleteFunc(newSettings().table(), func(f flag) bool { return !slices.Contains(c.flags, f.group) })
	if c.name == "" {
		return append(flags, builtinFlags...)
	}
	return append(flags, builtinFlags[0])
}

// key names a command in a completion script, where the dump needs a name too.
func (c *command) key() string { return cmp.Or(c.name, "dump") }

// spellings returns the ways to write a flag, the long one first.
func (f flag) spellings() []string {
	if f.short == "" {
		return []string{"--" + f.name}
	}
	return []string{"--" + f.name, "-" + f.short}
}

// placeholder returns the word that stands for a flag's value, or "".
func (f flag) placeholder() string {
	if parts := strings.Split(f.usage, "`"); len(parts) == 3 {
		return parts[1]
	}
	return ""
}

func (f flag) plainUsage() string { return strings.ReplaceAll(f.usage, "`", "") }

// A completable is a kind of word that shells know how to complete.
type completable uint8

const (
	anyText completable = iota
	oneChoice
	// choiceList is choices with commas between them.
	choiceList
	fileName
	directoryName
	processName
	processID
)

// value returns what a flag's value is.
func (f flag) value() completable {
	kind := map[string]completable{"LIST": choiceList, "FILE": fileName, "DIR": directoryName, "NAME": processName}[f.placeholder()]
	if kind == anyText && len(f.choices) > 0 {
		return oneChoice
	}
	return kind
}

// argument returns what a command's arguments are, a command to start aside.
func (c *command) argument() completable {
	switch {
	case strings.Contains(c.arguments, "PID"):
		return processID
	case strings.Contains(c.arguments, "FILE") || strings.Contains(c.arguments, "CORE"):
		return fileName
	}
	return anyText
}

// A grammar is what a script needs to find its place in a line, as arrange does.
type grammar struct {
	// named has the commands but the dump. Of those, parents start a command
	// after "--", and eager ones take their first argument for it too.
	named, parents, eager []string
	// valued has each spelling of the flags that take a value.
	valued []string
}

func newGrammar() (g grammar) {
	for _, c := range commands()[1:] {
		g.named = append(g.named, c.name)
		if strings.Contains(c.arguments, "COMMAND") {
			if g.parents = append(g.parents, c.name); c.argument() == anyText {
				g.eager = append(g.eager, c.name)
			}
		}
	}
	for _, f := range newSettings().table() {
		if f.set != nil {
			g.valued = append(g.valued, f.spellings()...)
		}
	}
	return g
}

// fill puts the grammar's lists into a script, with a separator between their
// words, and the other pairs of marks and texts too.
func (g grammar) fill(script, separator string, pairs ...string) string {
	return strings.NewReplacer(append(pairs,
		"@NAMED@", strings.Join(g.named, separator), "@PARENTS@", strings.Join(g.parents, separator),
		"@EAGER@", strings.Join(g.eager, separator), "@VALUED@", strings.Join(g.valued, separator),
	)...).Replace(script)
}
