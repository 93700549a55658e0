// These tests run the flight recorder and the live view on real programs.
package recorder_test

import (
	"flag"
	"testing"

	// The tests run a binary, so only this tells the test cache that they
	// depend on its source.
	_ "gostack/internal/cli"
	"gostack/internal/testbed"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for time to pass.
	_ = flag.Set("test.parallel", "5")
	testbed.Main(m)
}
