package generate

import (
	"fmt"
	"strings"
)

const zshScript = `#compdef gostack

_gostack_first() {
    local -a subcommands=(
@COMMANDS@    )
    _describe -t commands command subcommands
    # The commands would be lost among the ids of all processes.
    [[ $PREFIX != <-> ]] || _gostack_pids
}

# zsh's own _pids offers only the processes of this terminal.
_gostack_pids() {
    local file name
    local -a processes
    for file in /proc/<->/comm(Nn); do
        { read -r name <$file } 2>/dev/null && processes+=("${file:h:t}:${(V)name}")
    done
    _describe -t processes 'process id' processes
}

_gostack_names() {
    local file name expl
    local -aU names
    for file in /proc/<->/comm(N); do
        { read -r name <$file } 2>/dev/null && names+=($name)
    done
    _wanted processes-names expl 'process name' compadd -a names
}

_gostack() {
    local command=dump
    local -i i at child first=1
    for ((i = 2; i < CURRENT && !child; i++)); do
        case $words[i] in
        (--) [[ $command == (@PARENTS@) ]] && child=i+1; break ;;
        (@VALUED@) ((i++)) ;;
        (-?*) ;;
        (*)
            [[ $command == (@EAGER@) ]] && child=i
            ((first)) && [[ $words[i] == (@NAMED@) ]] && command=$words[i] at=i
            first=0
            ;;
        esac
    done
    if ((child)); then
        shift $((child - 1)) words
        ((CURRENT -= child - 1))
        _normal
        return
    fi
    if ((at)); then
        words[at]=()
        ((CURRENT--))
    fi
    case $command in
@SPECS@    esac
}

# This file is either autoloaded as the function, or sourced.
if [[ $funcstack[1] == _gostack ]]; then
    _gostack "$@"
else
    compdef _gostack gostack
fi
`

func zshQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func zshAction(kind completable, choices []string) string {
	words := strings.Join(choices, " ")
	return map[completable]string{
		anyText: " ", oneChoice: "(" + words + ")", choiceList: "_sequence compadd - " + words,
		fileName: "_files", directoryName: "_files -/", processName: "_gostack_names", processID: "_gostack_pids",
	}[kind]
}

// zshSpecs returns a command's arguments to _arguments. Any flag may be repeated.
func (p Program) zshSpecs(c Command) (specs []string) {
	escape := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`).Replace
	for _, f := range p.flagsOf(c) {
		for _, spelling := range f.spellings() {
			description := "[" + escape(f.plainUsage()) + "]"
			if f.TakesValue {
				description = "=" + description + ":" + escape(f.placeholder()) + ":" + zshAction(f.value(), f.Choices)
			}
			specs = append(specs, "*"+spelling+description)
		}
	}
	if c.Name == "" {
		specs = append(specs, "1: :_gostack_first")
	}
	if kind := c.argument(); kind != anyText {
		specs = append(specs, "*: :"+zshAction(kind, nil))
	} else if c.Arguments != "" {
		specs = append(specs, "1: :_command_names -e")
	}
	return specs
}

func (p Program) zshCompletion() string {
	var named, specs strings.Builder
	for _, c := range p.Commands {
		if c.Name != "" {
			fmt.Fprintf(&named, "        %s\n", zshQuote(c.Name+":"+c.Usage))
		}
		fmt.Fprintf(&specs, "    (%s)\n        _arguments -S", c.key())
		for _, spec := range p.zshSpecs(c) {
			specs.WriteString(" \\\n            " + zshQuote(spec))
		}
		specs.WriteString("\n        ;;\n")
	}
	return p.grammar().fill(zshScript, "|", "@COMMANDS@", named.String(), "@SPECS@", specs.String())
}
