#!/bin/bash
# Takes a lock, and then calls a function that takes it again in a subshell.
publish() {
	exec 8>release.lock
	flock 8 # HERE
	echo published
}

release() {
	local result
	result=$(publish) # HERE
	echo "$result"
}

exec 9>release.lock
flock 9
echo ready
release
