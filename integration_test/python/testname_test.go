package python_test

import (
	"testing"

	tb "gostack/internal/testbed"
)

func TestAHangInSetUpNamesItsTest(t *testing.T) {
	tb.EachPython(t, func(t *testing.T, python string) {
		target := tb.StartAsleep(t, python, tb.Fixture("python/set_up.py"))
		tb.WantText(t, tb.Run(t, "--no-lines", "--brief", target.ID()).OK(t), "in test StoreTest.test_saves at StoreTest.setUp (set_up.py:10)")
	})
}
