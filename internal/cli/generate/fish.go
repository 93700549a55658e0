package generate

import (
	"fmt"
	"slices"
	"strings"
)

const fishScript = `# fish completion for gostack

# Prints where the cursor is: "first", a command, or "child" and then the words
# of the command that gostack is to start.
function __gostack_place
    set -l words (commandline -opc)
    set -l place first
    set -e words[1]
    while set -q words[1]
        set -l word $words[1]
        set -e words[1]
        if test "$word" = --; and contains -- $place @PARENTS@
            printf '%s\n' child $words
            return
        else if contains -- $word @VALUED@
            set -e words[1]
        else if string match -qr -- '^-.' $word
            continue
        else if contains -- $place @EAGER@
            printf '%s\n' child $word $words
            return
        else if test $place = first
            contains -- $word @NAMED@; and set place $word; or set place dump
        end
    end
    echo $place
end

function __gostack_in
    contains -- (__gostack_place)[1] $argv
end

function __gostack_child
    set -l words (__gostack_place)
    set -e words[1]
    set -l line (string escape -- $words) (commandline -ct)
    complete -C "$line"
end

function __gostack_list
    set -l chosen (commandline -ct | string replace -r -- '^-[^=]*=' '' | string replace -r -- '[^,]*$' '')
    printf '%s\n' "$chosen"$argv
end

complete -c gostack -f
complete -c gostack -n '__gostack_in child @EAGER@' -a '(__gostack_child)'
# The commands would be lost among the ids of all processes.
complete -c gostack -n '__gostack_in first; and commandline -ct | string match -qr "^[0-9]"' -a '(__fish_complete_pids)'
`

func fishQuote(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text) + "'"
}

func fishAction(kind completable, choices []string) string {
	words := strings.Join(choices, " ")
	return map[completable]string{
		anyText: "-f", oneChoice: "-f -a '" + words + "'", choiceList: "-f -a '(__gostack_list " + words + ")'",
		fileName: "-F", directoryName: "-f -a '(__fish_complete_directories (commandline -ct | string replace -r -- \"^-[^=]*=\" \"\"))'",
		processName: "-f -a '(cat /proc/*/comm 2>/dev/null)'", processID: "-f -a '(__fish_complete_pids)'",
	}[kind]
}

func (p Program) fishCompletion() string {
	var script strings.Builder
	script.WriteString(p.grammar().fill(fishScript, " "))
	line := func(places []string, rest string) {
		fmt.Fprintf(&script, "complete -c gostack -n '__gostack_in %s' %s\n", strings.Join(places, " "), rest)
	}
	var flags []Flag
	places := map[string][]string{}
	for _, c := range p.Commands {
		own := []string{c.key()}
		if kind := c.argument(); kind != anyText {
			line(own, fishAction(kind, nil))
		}
		if c.Name == "" {
			own = append(own, "first")
		} else {
			line([]string{"first"}, "-a "+c.Name+" -d "+fishQuote(c.Usage))
		}
		for _, f := range p.flagsOf(c) {
			if places[f.Name] == nil {
				flags = append(flags, f)
			}
			places[f.Name] = slices.Concat(places[f.Name], own)
		}
	}
	for _, f := range flags {
		spec := "-l " + f.Name
		if f.Short != "" {
			spec += " -s " + f.Short
		}
		if f.TakesValue {
			spec += " -r " + fishAction(f.value(), f.Choices)
		}
		line(places[f.Name], spec+" -d "+fishQuote(f.plainUsage()))
	}
	return script.String()
}
