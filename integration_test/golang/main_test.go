// These tests run gostack on Go programs that are instrumented, or from a Go that it does not know.
package golang_test

import (
	"testing"

	// The tests run a binary, so only this tells the test cache that they
	// depend on its source.
	_ "gostack/internal/cli"
	"gostack/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
