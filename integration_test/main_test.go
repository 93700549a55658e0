// These tests build real programs, and run the real gostack on them.
package integration_test

import (
	"testing"

	// The tests run a binary, so only this tells the test cache that they
	// depend on its source.
	_ "gostack/internal/cli"
	"gostack/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
