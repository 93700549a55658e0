package debuginfod

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// These defaults are lower than elfutils' 90 seconds and no limit, since a dump
// has a deadline and may be taken on a host whose disk matters.
const (
	defaultStall   = 10 * time.Second
	defaultMaxSize = 16 << 30
)

// FromEnvironment configures a client as elfutils' own is configured.
func FromEnvironment() (*Client, error) {
	servers, err := parseServers(os.Getenv("DEBUGINFOD_URLS"))
	if err != nil {
		return nil, err
	}
	headers, err := readHeaders(os.Getenv("DEBUGINFOD_HEADERS_FILE"))
	if err != nil {
		return nil, err
	}
	cache, err := cachePath()
	if err != nil {
		return nil, err
	}
	c := &Client{servers: servers, headers: headers, cache: cache, stall: defaultStall, maxTime: forever, maxSize: defaultMaxSize}
	if seconds, set := limit("DEBUGINFOD_TIMEOUT"); set {
		c.stall = duration(seconds)
	}
	if seconds, set := limit("DEBUGINFOD_MAXTIME"); set {
		c.maxTime = duration(seconds)
	}
	if size, set := limit("DEBUGINFOD_MAXSIZE"); set {
		c.maxSize = size
		if size != unlimited {
			c.headers.Set("X-Debuginfod-Maxsize", strconv.FormatInt(size, 10))
		}
	}
	return c, nil
}

const (
	unlimited = math.MaxInt64
	forever   = unlimited / time.Second * time.Second
)

// limit reads a variable in which zero or less means that there is no limit.
func limit(name string) (value int64, set bool) {
	value, err := strconv.ParseInt(strings.TrimSpace(os.Getenv(name)), 10, 64)
	if value <= 0 {
		value = unlimited
	}
	return value, err == nil
}

func duration(seconds int64) time.Duration {
	return time.Duration(min(seconds, int64(forever/time.Second))) * time.Second
}

// parseServers reads DEBUGINFOD_URLS. In it, a word that starts with "ima:" says
// whether files from the servers after it must have a valid signature.
func parseServers(list string) ([]string, error) {
	const noSignatures = "ima:ignore"
	policy := noSignatures
	var servers []string
	for word := range strings.FieldsSeq(list) {
		if strings.HasPrefix(word, "ima:") {
			policy = word
			continue
		}
		if policy != noSignatures {
			return nil, fmt.Errorf("DEBUGINFOD_URLS has %s, but gostack cannot check signatures; remove that word to download without the check", policy)
		}
		if !strings.Contains(word, "://") && !strings.HasPrefix(word, "file:/") {
			word = "http://" + word
		}
		servers = append(servers, strings.TrimSuffix(word, "/"))
	}
	if len(servers) == 0 {
		return nil, errors.New("DEBUGINFOD_URLS is empty; set it to the address of your distribution's server")
	}
	return servers, nil
}

// readHeaders reads a file of "Name: value" lines. As in elfutils, other lines are skipped.
func readHeaders(path string) (http.Header, error) {
	headers := http.Header{}
	if path == "" {
		return headers, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read DEBUGINFOD_HEADERS_FILE: %w", err)
	}
	header := regexp.MustCompile(`(?m)^([\w.-]+):[ \t]*(\S.*)$`)
	for _, match := range header.FindAllStringSubmatch(string(text), -1) {
		headers.Add(match[1], strings.TrimSpace(match[2]))
	}
	return headers, nil
}

func cachePath() (string, error) {
	if path := os.Getenv("DEBUGINFOD_CACHE_PATH"); path != "" {
		return path, nil
	}
	// elfutils keeps to its first location for as long as that exists.
	if home, err := os.UserHomeDir(); err == nil {
		old := filepath.Join(home, ".debuginfod_client_cache")
		if _, err := os.Stat(old); err == nil {
			return old, nil
		}
	}
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is no place for its cache (%w); set DEBUGINFOD_CACHE_PATH", err)
	}
	return filepath.Join(base, "debuginfod_client"), nil
}
