// These tests check what gostack shows of JavaScript, on each version of node.
package node_test

import (
	"testing"

	// The tests run a binary, so only this tells the test cache that they
	// depend on its source.
	_ "gostack/internal/cli"
	"gostack/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
