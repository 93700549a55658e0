// Package generate writes the manual page and the shells' completions from a
// description of the command line. It parses no command line itself.
package generate

import (
	"cmp"
	"slices"
	"strings"
)

// A Program describes the command line.
type Program struct {
	// Release is empty in a development build.
	Release string
	// Commands begins with the dump, which has no name.
	Commands []Command
	Flags    []Flag
}

// A Command is one of the program's commands.
type Command struct {
	Name, Arguments, Usage, Description string
	// Groups names the groups of flags that it takes.
	Groups []string
}

// A Flag is one flag. In Usage, the word between backquotes stands for its value.
type Flag struct {
	Group, Name, Short, Usage string
	TakesValue                bool
	// Choices are the values that a shell can complete.
	Choices []string
}

// Generate returns the text for "man", "bash", "zsh" or "fish".
func (p Program) Generate(kind string) (text string, known bool) {
	switch kind {
	case "man":
		return p.manPage(), true
	case "bash":
		return p.bashCompletion(), true
	case "zsh":
		return p.zshCompletion(), true
	case "fish":
		return p.fishCompletion(), true
	}
	return "", false
}

// urfave/cli adds these flags. Only the dump has the second.
var (
	helpFlag    = Flag{Name: "help", Short: "h", Usage: "show help"}
	versionFlag = Flag{Name: "version", Usage: "print the version and the commit"}
)

// flagsOf returns every flag that a command takes.
func (p Program) flagsOf(c Command) []Flag {
	flags := slices.DeleteFunc(slices.Clone(p.Flags), func(f Flag) bool { return !slices.Contains(c.Groups, f.Group) })
	flags = append(flags, helpFlag)
	if c.Name == "" {
		flags = append(flags, versionFlag)
	}
	return flags
}

// key names a command in a completion script, where the dump needs a name too.
func (c Command) key() string { return cmp.Or(c.Name, "dump") }

// spellings returns the ways to write a flag, the long one first.
func (f Flag) spellings() []string {
	if f.Short == "" {
		return []string{"--" + f.Name}
	}
	return []string{"--" + f.Name, "-" + f.Short}
}

// placeholder returns the word that stands for a flag's value, or "".
func (f Flag) placeholder() string {
	if parts := strings.Split(f.Usage, "`"); len(parts) == 3 {
		return parts[1]
	}
	return ""
}

func (f Flag) plainUsage() string { return strings.ReplaceAll(f.Usage, "`", "") }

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
func (f Flag) value() completable {
	switch f.placeholder() {
	case "LIST":
		return choiceList
	case "FILE":
		return fileName
	case "DIR":
		return directoryName
	case "NAME":
		return processName
	case "PID":
		return processID
	}
	if len(f.Choices) > 0 {
		return oneChoice
	}
	return anyText
}

// argument returns what a command's arguments are, a command to start aside.
func (c Command) argument() completable {
	switch {
	case strings.Contains(c.Arguments, "PID"):
		return processID
	case strings.Contains(c.Arguments, "FILE") || strings.Contains(c.Arguments, "CORE"):
		return fileName
	}
	return anyText
}

// A grammar is what a script needs to find its place in a line, as gostack does.
type grammar struct {
	// named has the commands but the dump. Of those, parents start a command
	// after "--", and eager ones take their first argument for it too.
	named, parents, eager []string
	// valued has each spelling of the flags that take a value.
	valued []string
}

func (p Program) grammar() grammar {
	var g grammar
	for _, c := range p.Commands[1:] {
		g.named = append(g.named, c.Name)
		if strings.Contains(c.Arguments, "COMMAND") {
			g.parents = append(g.parents, c.Name)
			if c.argument() == anyText {
				g.eager = append(g.eager, c.Name)
			}
		}
	}
	for _, f := range p.Flags {
		if f.TakesValue {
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
