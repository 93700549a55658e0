#!/usr/bin/env bash
# Usage: bench/awake.sh COMMAND...
#
# Runs a command while no CPU halts. A busy host takes milliseconds to give a
# halted virtual CPU back, and a benchmark would then measure that. Each CPU
# gets a loop of the idle class, which yields at once to any other thread.
set -euo pipefail

loops=()
trap 'kill "${loops[@]}"' EXIT
for ((cpu = 0; cpu < $(nproc); cpu++)); do
    taskset --cpu-list $cpu chrt --idle 0 sh -c 'while :; do :; done' &
    loops+=($!)
done
"$@"
