#!/bin/bash
# Has finished, but its trap waits for a server that nothing has told to stop.
serve() {
	while read -r request; do # HERE
		echo "$request"
	done
}

clean_up() {
	echo ready
	wait "$server" # HERE
}

trap clean_up EXIT
mkfifo requests
serve <>requests &
server=$!
