package debuginfod

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tb "gostack/internal/testbed"
)

const (
	id      = "abcd"
	content = "debug"
)

// serve starts a server on loopback whose first path element says how it behaves.
func serve(t *testing.T, directory string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		behaviour, found := strings.CutSuffix(r.URL.Path, "/buildid/"+id+"/debuginfo")
		switch {
		case !found || behaviour == "/missing":
			http.NotFound(w, r)
		case behaviour == "/private" && r.Header.Get("Authorization") != "Bearer a:b":
			w.WriteHeader(http.StatusUnauthorized)
		case behaviour == "/silent":
			<-r.Context().Done()
		case behaviour == "/redirect":
			http.Redirect(w, r, "file://"+directory+"/buildid/"+id+"/debuginfo", http.StatusFound)
		default:
			fmt.Fprint(w, content)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// configure replaces the variables that the client reads, and returns them.
func configure(t *testing.T, urls string, settings ...string) []string {
	for _, name := range []string{"TIMEOUT", "MAXTIME", "MAXSIZE", "HEADERS_FILE"} {
		t.Setenv("DEBUGINFOD_"+name, "")
	}
	var environment []string
	for _, setting := range append(settings, "URLS="+urls, "CACHE_PATH="+t.TempDir()) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv("DEBUGINFOD_"+name, value)
		environment = append(environment, "DEBUGINFOD_"+setting)
	}
	return environment
}

func fetch() (string, error) {
	client, err := FromEnvironment()
	if err != nil {
		return "", err
	}
	path, err := client.Fetch(id, DebugInfo, "test", func(*os.File) bool { return true })
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(path)
	return string(data), err
}

func TestFindsWhatElfutilsFinds(t *testing.T) {
	directory := t.TempDir()
	tb.Check(t, os.MkdirAll(filepath.Join(directory, "buildid", id), 0o755))
	tb.Check(t, os.WriteFile(filepath.Join(directory, "buildid", id, "debuginfo"), []byte(content), 0o644))
	headers := filepath.Join(directory, "headers")
	tb.Check(t, os.WriteFile(headers, []byte("not a header\n\nAuthorization: Bearer a:b\n"), 0o644))
	host := serve(t, directory)
	for name, c := range map[string]struct {
		urls     string
		settings []string
		// failure is part of our error, if the file must not be found.
		failure string
	}{
		"no scheme":         {urls: host},
		"last slash":        {urls: "http://" + host + "/prefix/"},
		"second server":     {urls: host + "/missing " + host},
		"miss":              {urls: host + "/missing", failure: ErrNotFound.Error()},
		"directory":         {urls: "file://" + directory},
		"local directory":   {urls: "file://localhost" + directory + "/"},
		"miss in directory": {urls: "file://" + directory + "/buildid", failure: ErrNotFound.Error()},
		"redirect to file":  {urls: host + "/redirect", failure: "unsupported protocol"},
		"headers":           {urls: host + "/private", settings: []string{"HEADERS_FILE=" + headers}},
		"no headers":        {urls: host + "/private", failure: "401"},
		"no limits":         {urls: host, settings: []string{"TIMEOUT=0", "MAXTIME=0", "MAXSIZE=0"}},
		"just small enough": {urls: host, settings: []string{"MAXSIZE=5"}},
		"too large":         {urls: host, settings: []string{"MAXSIZE=4"}, failure: "DEBUGINFOD_MAXSIZE"},
		"too slow":          {urls: host + "/silent", settings: []string{"MAXTIME=1", "RETRY_LIMIT=0"}, failure: "DEBUGINFOD_MAXTIME"},
	} {
		t.Run(name, func(t *testing.T) {
			configure(t, c.urls, c.settings...)
			wanted := c.failure == ""
			got, err := fetch()
			if wanted && got != content || !wanted && (err == nil || !strings.Contains(err.Error(), c.failure)) {
				t.Fatalf("got %q, %v", got, err)
			}
			peer := exec.Command(tb.Tool(t, "debuginfod-find"), "debuginfo", id)
			peer.Env = configure(t, c.urls, c.settings...)
			if r := tb.Finish(t, peer); (r.Code == 0) != wanted {
				t.Fatalf("debuginfod-find disagrees: %+v", r)
			}
		})
	}
}

func TestTimeoutOfZeroOrLessMeansNone(t *testing.T) {
	for _, value := range []string{"0", "-1", "99999999999999"} {
		configure(t, "127.0.0.1", "TIMEOUT="+value)
		client, err := FromEnvironment()
		tb.Check(t, err)
		if client.stall < 365*24*time.Hour {
			t.Errorf("%s gave %v", value, client.stall)
		}
	}
}

func TestSignaturesThatWeCannotCheckAreRefused(t *testing.T) {
	host := serve(t, "")
	for urls, refused := range map[string]bool{
		"ima:enforcing " + host:                 true,
		host + " ima:enforcing " + host:         true,
		"ima:enforcing " + host + " ima:ignore": true,
		"ima:enforcing ima:ignore " + host:      false,
	} {
		configure(t, urls)
		got, err := fetch()
		if refused && (err == nil || !strings.Contains(err.Error(), "ima:enforcing")) || !refused && got != content {
			t.Errorf("%s: got %q, %v", urls, got, err)
		}
	}
}

func TestMissingHeadersFileIsAnError(t *testing.T) {
	configure(t, serve(t, ""), "HEADERS_FILE="+filepath.Join(t.TempDir(), "missing"))
	if _, err := fetch(); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("got %v", err)
	}
}

func TestOldCacheIsUsedWhileItExists(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("DEBUGINFOD_CACHE_PATH", "")
	for _, want := range []string{".cache/debuginfod_client", ".debuginfod_client_cache"} {
		tb.Check(t, os.MkdirAll(filepath.Join(home, want), 0o755))
		if got, err := cachePath(); got != filepath.Join(home, want) {
			t.Errorf("got %q, %v; want %s", got, err, want)
		}
	}
}
