#!/bin/bash
# Spins in a known call graph. The test holds the lines of each function.
leaf() {
	local n=$1
	((n += 1))
}

left() {
	leaf 1
	return 0
}

right() {
	left
	source /dev/null
	leaf 2
}

echo ready
while :; do
	left
	right
done
