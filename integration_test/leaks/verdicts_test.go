package leaks_test

import (
	"maps"
	"runtime"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

var stripped = tb.GoBuild{Args: []string{fixtures.Stripped}}

func TestExactlyTheLeakedAreFlagged(t *testing.T) {
	for _, release := range tb.GoReleases {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			fixtures.WantLeaksOfWakeable(t, release.Build(t, stripped, "wakeable"))
		})
	}
	t.Run("386", func(t *testing.T) {
		t.Parallel()
		if runtime.GOARCH != "amd64" {
			tb.Unsupported(t, "an x86-64 machine")
		}
		fixtures.WantLeaksOfWakeable(t, tb.GoBuild{Env: []string{"GOARCH=386"}, Args: stripped.Args}.Build(t, "wakeable"))
	})
	t.Run("position-independent and linked by gcc", func(t *testing.T) {
		t.Parallel()
		tb.Tool(t, "gcc")
		build := tb.GoBuild{Env: []string{"CGO_ENABLED=1"}, Args: []string{"-ldflags=-s -w -linkmode=external -extldflags=-pie", "-buildmode=pie"}}
		fixtures.WantLeaksOfWakeable(t, build.Build(t, "wakeable"))
	})
}

func TestCoresAreSearchedByDefault(t *testing.T) {
	for name, write := range tb.CoreWriters {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			core := write(t, tb.StartDumpable(t, stripped.Build(t, "wakeable")))
			fixtures.WantLeaksByName(t, tb.Dump(t, "core", core))
			if p := tb.Dump(t, "core", "--leaks=false", core); p.LeakSearch != nil || p.Leaks != nil {
				t.Errorf("--leaks=false gave %+v", p.LeakSearch)
			}
		})
	}
}

func wantOnlyLeak(t *testing.T, got map[string]int, count int) {
	t.Helper()
	if want := map[string]int{"main.leak": count}; !maps.Equal(got, want) {
		t.Fatalf("got the leaks %v, want %v", got, want)
	}
}

// The list has more leaves than the marker's list of work has room for.
func TestLargeHeapsAreMarkedToTheirEnds(t *testing.T) {
	for mode, mebibytes := range map[string]string{"trees": "20", "list": "150"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			target := tb.StartAsleep(t, stripped.Build(t, "hoard"), mode, mebibytes)
			wantOnlyLeak(t, fixtures.Leaked(t, tb.Dump(t, "--leaks", target.ID())), 1)
		})
	}
}

func TestPluginsVariablesAreRoots(t *testing.T) {
	t.Parallel()
	tb.Tool(t, "gcc")
	env := []string{"CGO_ENABLED=1"}
	plugin := tb.GoBuild{Env: env, Args: []string{"-buildmode=plugin"}}.Build(t, "plugged/plugin")
	target := tb.StartAsleep(t, tb.GoBuild{Env: env}.Build(t, "plugged"), plugin)
	wantOnlyLeak(t, fixtures.Leaked(t, tb.Dump(t, "--leaks", target.ID())), 1)
}
