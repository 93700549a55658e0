// The benchmarks run gostack and a peer in turn on the same target, and report
// the ratio of their median times. docs/performance.md has the results.
package bench_test

import (
	"testing"

	"gostack/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
