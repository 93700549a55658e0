package testbed

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gostack/stack"
)

// Restless builds the fixture whose waits end in every way that there is, through C too.
func Restless(t testing.TB, release GoRelease) string {
	t.Helper()
	Tool(t, "gcc")
	return release.Build(t, GoBuild{Env: []string{"CGO_ENABLED=1"}, Args: []string{"-ldflags=-s -w"}}, "restless")
}

// BusyEtcd starts etcd, with clients that write, read and watch until the test
// ends. It returns once they have had answers.
func BusyEtcd(t testing.TB) *Program {
	t.Helper()
	client, peer := "http://127.0.0.1:"+FreePort(t), "http://127.0.0.1:"+FreePort(t)
	server := Launch(t, exec.Command("sh", "-c", `exec "$@" 2>&1`, "sh", Tool(t, "etcd"), "--data-dir", filepath.Join(TempDir(t), "data"),
		"--listen-client-urls", client, "--advertise-client-urls", client, "--listen-peer-urls", peer,
		"--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
	server.Expect("ready to serve client requests")

	var answers atomic.Int64
	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	for path, body := range map[string]string{
		"kv/put":      `{"key":"aw==","value":"dg=="}`,
		"kv/range":    `{"key":"aw=="}`,
		"lease/grant": `{"TTL":2}`,
		"watch":       `{"create_request":{"key":"aw=="}}`,
	} {
		clients.Go(func() {
			for t.Context().Err() == nil {
				if post(t.Context(), client+"/v3/"+path, body) {
					answers.Add(1)
				}
				time.Sleep(2 * time.Millisecond)
			}
		})
	}
	Eventually(t, "etcd has answered", func() bool { return answers.Load() >= 20 })
	return server
}

// post gives up on an answer that does not end, as that of a watch.
func post(ctx context.Context, url, body string) (answered bool) {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode == http.StatusOK
}

// SearchForLeaks dumps a busy process with --leaks. It returns nil if no instant
// could be had, and fails the test if there is no verdict for any other reason.
func SearchForLeaks(t testing.TB, target *Program) *stack.Snapshot {
	t.Helper()
	s := Snapshot(t, "--leaks", target.ID())
	p := s.Processes[0]
	if p.LeakSearch != nil {
		return s
	}
	WantText(t, strings.Join(p.Notes, "\n"), "no verdict on leaks: no instant of it could be had")
	return nil
}

// WantNoLeaks takes some dumps of a healthy program that have a verdict on
// leaks. It returns how many more it took, which had none.
func WantNoLeaks(t testing.TB, target *Program, dumps int) (unsettled int) {
	t.Helper()
	for i := range dumps {
		Eventually(t, fmt.Sprintf("dump %d has a verdict on leaks", i), func() bool {
			s := SearchForLeaks(t, target)
			if s == nil {
				unsettled++
				return false
			}
			for _, leak := range s.Processes[0].Leaks {
				t.Fatalf("goroutines %v were flagged in %q", leak.IDs, Functions(leak.Frames))
			}
			WantNoVerdict(t, s)
			return true
		})
	}
	return unsettled
}
