#!/usr/bin/env bash
# Usage: packaging/complete.sh bash|zsh|fish LINE [SCRIPT]
#
# Prints what a shell offers at the end of LINE, a word to a line. It uses the
# installed completions, or those in the file SCRIPT. It is for tests.
set -euo pipefail
export LINE=$2 SCRIPT=${3:-}

if [[ $1 == fish ]]; then
    # Without its configuration, fish does not look for completions either.
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    # If this is missing, fish starts to index all manual pages.
    mkdir -p "$scratch/fish/generated_completions"
    # shellcheck disable=SC2016
    XDG_CONFIG_HOME=$scratch XDG_DATA_HOME=$scratch XDG_CACHE_HOME=$scratch \
        fish -c 'if test -n "$SCRIPT"; set -e fish_complete_path; source $SCRIPT; end; complete -C "$LINE"' | cut -f1
    exit
fi

# The other two complete only at a terminal, which zsh can provide. Each is made
# to print its offers behind a mark, and then to leave.
case $1 in
bash)
    start='bash --norc --noprofile -i'
    setup=$(
        cat <<'END'
unset HISTFILE
if [[ $SCRIPT ]]; then source "$SCRIPT"; else source /usr/share/bash-completion/bash_completion; _completion_loader gostack; fi
offer() { _gostack "$@"; printf '\noffer:%s\n' "${COMPREPLY[@]}"; echo finished; exit; }
complete -p gostack | grep -q 'F _gostack' && complete -F offer gostack || exit
END
    )
    ;;
zsh)
    start='zsh -f -i'
    setup=$(
        cat <<'END'
autoload compinit && compinit -u -D
[[ -z $SCRIPT ]] || source $SCRIPT
compadd() {
    local -a found
    if ((${@[(I)-[ODA]]})); then builtin compadd "$@"; return; fi
    builtin compadd -O found "$@"
    offers+=($IPREFIX$^found)
    builtin compadd "$@"
}
finish() { print -rl -- '' offer:$^offers finished; kill -KILL $$ }
comppostfuncs=(finish)
END
    )
    ;;
*)
    echo "complete.sh: unknown shell \"$1\"" >&2
    exit 2
    ;;
esac

# shellcheck disable=SC2016
START=$start SETUP=$setup TERM=dumb INPUTRC=/dev/null timeout 100 zsh -fc '
    zmodload zsh/zpty
    zpty shell $START
    zpty -w shell "eval \"\$SETUP\"; PS1=\$((6 * 7))ready"
    zpty -r shell seen "*42ready*" || exit
    zpty -wn shell "$LINE"$'"'\t'"'
    zpty -r shell seen "*finished*" || exit
    print -r -- $seen' | tr -d '\r' | sed -n 's/^offer:\(..*\)/\1/p' | sort -u
