package generate

import (
	"fmt"
	"strings"
)

// bashScript needs the bash-completion package only for the arguments of a
// command that gostack starts.
const bashScript = `# bash completion for gostack

_gostack_reply() { mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@"); }

_gostack_paths() {
    compopt -o filenames 2>/dev/null
    _gostack_reply "$1" -- "$cur"
}

_gostack_list() {
    local item=${cur##*,}
    _gostack_reply -P "${cur%"$item"}" -W "$1" -- "$item"
}

_gostack_pids() {
    local dir
    for dir in /proc/[0-9]*; do
        [[ ${dir#/proc/} == "$cur"* ]] && COMPREPLY+=("${dir#/proc/}")
    done
}

# A process chooses its name, so that must never reach compgen -W, which expands it.
_gostack_names() {
    local file name
    for file in /proc/[0-9]*/comm; do
        { read -r name <"$file"; } 2>/dev/null && [[ $name == "$cur"* ]] && printf -v name %q "$name" && COMPREPLY+=("$name")
    done
}

_gostack_child() {
    if declare -F _comp_command_offset >/dev/null; then
        _comp_command_offset "$1"
    elif declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif (($1 == COMP_CWORD)); then
        _gostack_paths -c
    else
        _gostack_paths -f
    fi
}

_gostack() {
    local cur=$2 command=dump flag='' flags='' first=yes dashes='' word i
    COMPREPLY=()
    for ((i = 1; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        # Readline makes three words of --flag=value, and of a tag's KEY=VALUE.
        if [[ $word == = ]]; then
            flag=${flag:-other}
        elif [[ $flag ]]; then
            flag=
        elif [[ ! $dashes ]]; then
            case $word in
            --)
                case $command in @PARENTS@) _gostack_child $((i + 1)); return ;; esac
                dashes=yes first=
                ;;
            @VALUED@) flag=$word ;;
            -?*) ;;
            *)
                case $command in @EAGER@) _gostack_child "$i"; return ;; esac
                case $word in @NAMED@) [[ $first ]] && command=$word ;; esac
                first=
                ;;
            esac
        fi
    done
    if [[ $flag ]]; then
        case $flag in
@VALUES@        esac
    elif [[ $cur == -* && ! $dashes ]]; then
        case $command in
@FLAGS@        esac
        _gostack_reply -W "$flags" -- "$cur"
    else
        [[ $first ]] && _gostack_reply -W '@COMMANDS@' -- "$cur"
        # The commands would be lost among the ids of all processes.
        [[ $first && ! $cur ]] && return
        case $command in
        @EAGER@) _gostack_child "$COMP_CWORD" ;;
@ARGUMENTS@        esac
    fi
    return 0
}

complete -F _gostack gostack
`

func bashAction(kind completable, choices []string) string {
	words := "'" + strings.Join(choices, " ") + "'"
	return map[completable]string{
		oneChoice: "_gostack_reply -W " + words + ` -- "$cur"`, choiceList: "_gostack_list " + words,
		fileName: "_gostack_paths -f", directoryName: "_gostack_paths -d", processName: "_gostack_names", processID: "_gostack_pids",
	}[kind]
}

func (p Program) bashCompletion() string {
	var values, flags, arguments strings.Builder
	branch := func(into *strings.Builder, pattern, action string) {
		if action != "" {
			fmt.Fprintf(into, "        %s) %s ;;\n", pattern, action)
		}
	}
	for _, f := range p.Flags {
		branch(&values, strings.Join(f.spellings(), "|"), bashAction(f.value(), f.Choices))
	}
	for _, c := range p.Commands {
		var names []string
		for _, f := range p.flagsOf(c) {
			names = append(names, "--"+f.Name)
		}
		branch(&flags, c.key(), "flags='"+strings.Join(names, " ")+"'")
		branch(&arguments, c.key(), bashAction(c.argument(), nil))
	}
	g := p.grammar()
	return g.fill(bashScript, "|", "@COMMANDS@", strings.Join(g.named, " "),
		"@VALUES@", values.String(), "@FLAGS@", flags.String(), "@ARGUMENTS@", arguments.String())
}
