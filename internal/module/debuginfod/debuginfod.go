// Package debuginfod fetches debug files by build id, into the cache that gdb
// and elfutils share. It is the only code in gostack that uses the network.
package debuginfod

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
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
	servers []string
	headers http.Header
	cache   string
	// stall is how long a server may send nothing, and maxTime how long it may take in all.
	stall, maxTime time.Duration
	maxSize        int64
	// Progress is told of each download when it starts, and then every second.
	Progress func(label string, done, total int64)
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
	for _, server := range c.servers {
		err := c.download(server+"/buildid/"+id+"/"+kind, path, label, valid)
		if err == nil {
			return path, nil
		}
		if !errors.Is(err, ErrNotFound) {
			failure = err
		}
	}
	return "", failure
}

func (c *Client) download(address, path, label string, valid func(*os.File) bool) error {
	from, err := url.Parse(address)
	if err != nil {
		// The whole error would repeat the address, with any password in it.
		return fmt.Errorf("a server in DEBUGINFOD_URLS is not a URL: %w", errors.Unwrap(err))
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	watchdog := time.AfterFunc(c.stall, func() {
		cancel(fmt.Errorf("the server sent nothing for %v (DEBUGINFOD_TIMEOUT)", c.stall))
	})
	defer watchdog.Stop()
	deadline := time.AfterFunc(c.maxTime, func() {
		cancel(fmt.Errorf("the download took over %v (DEBUGINFOD_MAXTIME)", c.maxTime))
	})
	defer deadline.Stop()

	body, size, err := c.open(ctx, from)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	part, err := os.CreateTemp(filepath.Dir(path), "part-")
	if err != nil {
		return err
	}
	defer os.Remove(part.Name())
	defer part.Close()
	if err := c.save(part, body, size, label, watchdog); err != nil {
		return fmt.Errorf("%s: %w", from.Redacted(), err)
	}
	if !valid(part) {
		return fmt.Errorf("%s: the server sent a file with another build id", from.Redacted())
	}
	return os.Rename(part.Name(), path)
}

// open returns the content at a URL, and its size or -1.
func (c *Client) open(ctx context.Context, from *url.URL) (io.ReadCloser, int64, error) {
	// This is not left to the HTTP client, or a server could redirect us to a local file.
	if from.Scheme == "file" {
		return openFile(from)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.String(), nil)
	if err != nil {
		return nil, 0, err
	}
	request.Header = c.headers.Clone()
	request.Host = c.headers.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, 0, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, response.ContentLength, nil
	}
	_ = response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, 0, ErrNotFound
	}
	return nil, 0, fmt.Errorf("%s: %s", from.Redacted(), response.Status)
}

func openFile(from *url.URL) (io.ReadCloser, int64, error) {
	if from.Host != "" && from.Host != "localhost" && from.Host != "127.0.0.1" {
		return nil, 0, fmt.Errorf("%s names a host; write a directory as file:///PATH", from.Redacted())
	}
	file, err := os.Open(from.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, ErrNotFound
	}
	return file, -1, err
}

func (c *Client) save(to io.Writer, body io.Reader, size int64, label string, watchdog *time.Timer) error {
	var done int64
	var reported time.Time
	buffer := make([]byte, 64<<10)
	for {
		if c.Progress != nil && time.Since(reported) > time.Second {
			c.Progress(label, done, size)
			reported = time.Now()
		}
		n, readErr := body.Read(buffer)
		watchdog.Reset(c.stall)
		done += int64(n)
		if max(done, size) > c.maxSize {
			return fmt.Errorf("larger than %d bytes (DEBUGINFOD_MAXSIZE)", c.maxSize)
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}
