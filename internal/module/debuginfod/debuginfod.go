// Package debuginfod fetches debug files by build id, into the cache that gdb
// and elfutils share. It is the only code in gostack that uses the network.
package debuginfod

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// The kinds of file that a server has.
const (
	DebugInfo  = "debuginfo"
	Executable = "executable"
)

// ErrNotFound means that no server has the file.
var ErrNotFound = errors.New("no debuginfod server has it")

// A Client fetches from a list of servers.
type Client struct {
	urls  []string
	cache string
	// stall is how long a server may send nothing.
	stall   time.Duration
	maxSize int64
	// Progress is told of each download when it starts, and then every second.
	Progress func(label string, done, total int64)
}

// FromEnvironment configures a client as elfutils' own is configured.
func FromEnvironment() (*Client, error) {
	c := &Client{urls: strings.Fields(os.Getenv("DEBUGINFOD_URLS")), cache: os.Getenv("DEBUGINFOD_CACHE_PATH"), stall: 10 * time.Second, maxSize: 16 << 30}
	if len(c.urls) == 0 {
		return nil, errors.New("DEBUGINFOD_URLS is empty; set it to the address of your distribution's server")
	}
	if seconds, err := strconv.Atoi(os.Getenv("DEBUGINFOD_TIMEOUT")); err == nil && seconds > 0 {
		c.stall = time.Duration(seconds) * time.Second
	}
	if size, err := strconv.ParseInt(os.Getenv("DEBUGINFOD_MAXSIZE"), 10, 64); err == nil && size > 0 {
		c.maxSize = size
	}
	if c.cache == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("there is no place for its cache (%w); set DEBUGINFOD_CACHE_PATH", err)
		}
		c.cache = filepath.Join(base, "debuginfod_client")
	}
	return c, nil
}

// Fetch returns the path of a file in the cache, and downloads it first if
// need be. Only a download that valid accepts is kept. The id must be hex.
func (c *Client) Fetch(id, kind, label string, valid func(*os.File) bool) (string, error) {
	if id == "" || strings.Trim(id, "0123456789abcdef") != "" {
		return "", ErrNotFound
	}
	path := filepath.Join(c.cache, id, kind)
	// elfutils marks a miss with an empty file.
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		return path, nil
	}
	failure := ErrNotFound
	for _, server := range c.urls {
		if !strings.Contains(server, "://") {
			continue // a setting for other clients, such as ima:enforcing
		}
		err := c.download(strings.TrimSuffix(server, "/")+"/buildid/"+id+"/"+kind, path, label, valid)
		if err == nil {
			return path, nil
		}
		if !errors.Is(err, ErrNotFound) {
			failure = err
		}
	}
	return "", failure
}

func (c *Client) download(url, path, label string, valid func(*os.File) bool) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	watchdog := time.AfterFunc(c.stall, func() {
		cancel(fmt.Errorf("the server sent nothing for %v (DEBUGINFOD_TIMEOUT)", c.stall))
	})
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return ErrNotFound
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", request.URL.Redacted(), response.Status)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	part, err := os.CreateTemp(filepath.Dir(path), "part-")
	if err != nil {
		return err
	}
	defer os.Remove(part.Name())
	defer part.Close()
	if err := c.save(part, response, label, watchdog); err != nil {
		return fmt.Errorf("%s: %w", request.URL.Redacted(), err)
	}
	if !valid(part) {
		return fmt.Errorf("%s: the server sent a file with another build id", request.URL.Redacted())
	}
	return os.Rename(part.Name(), path)
}

func (c *Client) save(to io.Writer, response *http.Response, label string, watchdog *time.Timer) error {
	var done int64
	var reported time.Time
	for done <= c.maxSize {
		if c.Progress != nil && time.Since(reported) > time.Second {
			c.Progress(label, done, response.ContentLength)
			reported = time.Now()
		}
		n, err := io.CopyN(to, response.Body, 32<<10)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		done += n
		watchdog.Reset(c.stall)
	}
	return fmt.Errorf("larger than %d bytes (DEBUGINFOD_MAXSIZE)", c.maxSize)
}
