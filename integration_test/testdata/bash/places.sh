#!/bin/bash
# Stops for ever at the place that $PLACE names. On the line on which it stops,
# it first prints what the builtin caller says of the stack.
exec 8>&1 9< <(exec sleep 1000)
secret=hunter2

here() {
	local level=0
	while caller $level; do
		level=$((level + 1))
	done
	# caller leaves out the top level of a script that is not in a file.
	[[ ${FUNCNAME[-1]} == main ]] || echo "${BASH_LINENO[-1]} main"
	echo "ready $BASHPID"
} >&8

block() {
	:
	here; read -r -u 9 "$secret"
}

builtin_call() {
	block
}

child() {
	:
	here; sleep 1000 2>&1 >&2 <&9
	:
}

pipeline() {
	:
	here; sleep 1000 |& grep "$secret" >/dev/null
	:
}

subshell() {
	(
		block
		:
	)
}

subshell_parent() {
	:
	here; (sleep 1000; :)
	:
}

pipeline_part() {
	block | cat
}

background() {
	block &
	wait
}

background_parent() {
	sleep 1000 &
	here; wait
}

continued() {
	here; sleep 1000 \
		1
	:
}

loop_in_pipeline() {
	sleep 1000 | while
		here; read -r
	do :; done
}

inline_substitution() {
	value=$(here; read -r -u 9 _)
}

substitution() {
	value=$(block)
}

substitution_parent() {
	:
	here; value=$(sleep 1000)
}

process_substitution() {
	read -r _ < <(block)
}

loop_list() {
	:
	here; for value in $(sleep 1000); do :; done
}

loop_input() {
	:
	while here; read -r -u 9; do :; done
}

condition() {
	:
	here; [[ -n $(sleep 1000) ]]
}

fifo() {
	:
	here; read -r _ <"$FIFO"
}

sourced_fifo() {
	:
	here; source "$FIFO"
}

sourced() {
	source "$LIBRARY"
}

library() {
	source "$LIBRARY" quietly
	größe
}

signal_trap() {
	trap block USR1
	kill -USR1 $$
	:
}

error_trap() {
	trap child ERR
	false
}

exit_trap() {
	trap block EXIT
	exit
}

in_trap() {
	trap 'here; read -r -u 9 _' USR1
	kill -USR1 $$
	:
}

evaluated() {
	eval "here; read -r -u 9 $secret"
}

made_by_eval() {
	eval "made() { here; read -r -u 9 $secret; }"
	made
}

aliased() {
	shopt -s expand_aliases
	alias take="read -r -u 9 $secret"
	source "$LIBRARY" alias
}

recursion() {
	if ((${1:-20} > 0)); then
		recursion $((${1:-20} - 1))
	else
		block
	fi
}

elsewhere() {
	cd /
	cd /usr
	block
}

if [[ $PLACE == top ]]; then
	here; sleep 1000
fi
$PLACE
:
