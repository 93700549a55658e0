package bench_test

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

// BenchmarkNoFalseGoVerdict fails at the first verdict on a healthy Go program.
// With -short it takes a twentieth of the dumps.
func BenchmarkNoFalseGoVerdict(b *testing.B) {
	dumps := 1000
	if testing.Short() {
		dumps /= 20
	}
	for name, start := range map[string]func(*testing.B) *tb.Program{
		"etcd": busyEtcd,
		"restless": func(b *testing.B) *tb.Program {
			tb.Tool(b, "gcc")
			return tb.Start(b, tb.GoBuild{Env: []string{"CGO_ENABLED=1"}}.Build(b, "restless"))
		},
		"rivals": func(b *testing.B) *tb.Program { return tb.Start(b, tb.GoBuild{}.Build(b, "rivals")) },
	} {
		b.Run(name, func(b *testing.B) {
			target := start(b)
			var lockWaits, held int
			for round := range dumps {
				s := tb.Snapshot(b, "--goroutines=all", "--stop", []string{"each", "each", "all", "none"}[round%4], target.ID())
				tb.WantNoVerdict(b, s)
				for _, g := range s.Processes[0].Goroutines {
					if w := g.Wait; w != nil && (w.Kind == stack.WaitMutex || w.Kind == stack.WaitRWLock) {
						lockWaits++
						held += min(len(w.Holders), 1)
					}
				}
			}
			b.ReportMetric(float64(dumps), "dumps")
			b.ReportMetric(float64(lockWaits), "lock-waits")
			b.ReportMetric(float64(held), "with-holders")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// busyEtcd starts etcd, and clients that write and read until the benchmark ends.
func busyEtcd(b *testing.B) *tb.Program {
	const clients = 16
	client := "http://127.0.0.1:" + tb.FreePort(b)
	peer := "http://127.0.0.1:" + tb.FreePort(b)
	target := tb.Launch(b, exec.Command("sh", "-c", `exec "$@" 2>&1`, "sh", tb.Tool(b, "etcd"), "--data-dir", filepath.Join(tb.TempDir(b), "data"),
		"--listen-client-urls", client, "--advertise-client-urls", client, "--listen-peer-urls", peer,
		"--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
	target.Expect("ready to serve client requests")

	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	var running sync.WaitGroup
	b.Cleanup(running.Wait)
	for i := range clients {
		url := client + "/v3/kv/" + []string{"put", "range"}[i%2]
		body := fmt.Sprintf(`{"key": "key%d"}`, i%4/2) // Four letters are valid base64.
		running.Go(func() {
			for b.Context().Err() == nil {
				response, err := web.Post(url, "application/json", strings.NewReader(body))
				if err != nil {
					b.Error(err)
					return
				}
				_, _ = io.Copy(io.Discard, response.Body) // Only the load matters.
				_ = response.Body.Close()
			}
		})
	}
	return target
}
