// Package debuginfod fetches binaries and debug files by build-id from the
// servers named in $DEBUGINFOD_URLS, into the cache that gdb and elfutils use.
//
// Every request has a time and a size limit, a server that fails is not asked
// again, and a file enters the cache only whole and with the right build-id.
package debuginfod

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/perfpipe/perfpipe/internal/scratch"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// A Kind is one of the files that a server has for a build-id.
type Kind string

// Each kind is spelt as in a request.
const (
	Executable Kind = "executable"
	DebugInfo  Kind = "debuginfo"
)

const (
	defaultTimeout = 15  // seconds without a byte
	defaultMaxTime = 300 // seconds for one file
	defaultMaxSize = 4 << 30
	// missLifetime is how long elfutils believes that no server has a file.
	missLifetime = 10 * time.Minute
)

var (
	errMissing = errors.New("not on the server")
	errRefused = errors.New("refused")
)

// A Client belongs to one goroutine. A nil one finds nothing.
type Client struct {
	servers          []*url.URL // nil once given up on
	cache            string
	timeout, maxTime time.Duration
	maxSize          int64
	warnf            func(format string, args ...any)
}

// FromEnvironment returns nil unless $DEBUGINFOD_URLS names a server.
func FromEnvironment(warnf func(format string, args ...any)) *Client {
	c := &Client{
		timeout: time.Duration(setting("DEBUGINFOD_TIMEOUT", defaultTimeout)) * time.Second,
		maxTime: time.Duration(setting("DEBUGINFOD_MAXTIME", defaultMaxTime)) * time.Second,
		maxSize: setting("DEBUGINFOD_MAXSIZE", defaultMaxSize),
		warnf:   warnf,
	}
	for server := range strings.FieldsSeq(os.Getenv("DEBUGINFOD_URLS")) {
		if u, err := url.Parse(server); err == nil && (u.Scheme == "http" || u.Scheme == "https") {
			c.servers = append(c.servers, u)
		} else {
			warnf("DEBUGINFOD_URLS: ignoring an entry that does not start with http:// or https://")
		}
	}
	if len(c.servers) == 0 {
		return nil
	}
	if c.cache = os.Getenv("DEBUGINFOD_CACHE_PATH"); c.cache == "" {
		dir, err := os.UserCacheDir()
		if err != nil {
			warnf("not using debuginfod: %v; set DEBUGINFOD_CACHE_PATH", err)
			return nil
		}
		c.cache = filepath.Join(dir, "debuginfod_client")
	}
	return c
}

func setting(name string, fallback int64) int64 {
	if n, err := strconv.ParseInt(os.Getenv(name), 10, 64); err == nil && n > 0 {
		return n
	}
	return fallback
}

// Find returns the path of a file in the cache, fetching it if need be.
func (c *Client) Find(id string, kind Kind) (path string, ok bool) {
	if _, err := hex.DecodeString(id); c == nil || id == "" || err != nil {
		return "", false
	}
	path = filepath.Join(c.cache, id, string(kind))
	// An empty file records a miss.
	if info, err := os.Stat(path); err == nil && (info.Size() > 0 || time.Since(info.ModTime()) < missLifetime) {
		return path, info.Size() > 0
	}
	misses := 0
	for i, server := range c.servers {
		if server == nil {
			continue
		}
		switch err := c.fetch(server.JoinPath("buildid", id, string(kind)), id, path); {
		case err == nil:
			return path, true
		case errors.Is(err, errMissing):
			misses++
		case errors.Is(err, errRefused):
			c.warnf("debuginfod %s: the %s of %s was %v", server.Redacted(), kind, id, err)
		default:
			c.warnf("debuginfod %s: %v; not asking it again", server.Redacted(), err)
			c.servers[i] = nil
		}
	}
	if misses == len(c.servers) {
		// Failing to note the miss only costs a request next time.
		_ = install(path, func(*os.File) error { return nil })
	}
	return "", false
}

func (c *Client) fetch(from *url.URL, id, path string) (err error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	idle := time.AfterFunc(c.timeout, func() { cancel(fmt.Errorf("no data for %v (DEBUGINFOD_TIMEOUT)", c.timeout)) })
	defer idle.Stop()
	total := time.AfterFunc(c.maxTime, func() { cancel(fmt.Errorf("a file took over %v (DEBUGINFOD_MAXTIME)", c.maxTime)) })
	defer total.Stop()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.String(), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	tooLarge := fmt.Errorf("%w: it is over %d bytes (DEBUGINFOD_MAXSIZE)", errRefused, c.maxSize)
	switch {
	case response.StatusCode == http.StatusNotFound:
		return errMissing
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("status %d", response.StatusCode)
	case response.ContentLength > c.maxSize:
		return tooLarge
	}
	return install(path, func(f *os.File) error {
		for size := int64(0); ; idle.Reset(c.timeout) {
			n, err := io.CopyN(f, response.Body, 32<<10)
			if size += n; size > c.maxSize {
				return tooLarge
			}
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				return err
			}
		}
		if actual, _ := buildid.Read(f); !buildid.Match(id, actual) {
			return fmt.Errorf("%w: its build-id is %q", errRefused, actual)
		}
		return nil
	})
}

// install puts at path what fill writes, unless that fails.
func install(path string, fill func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return scratch.WriteWhole(path, fill)
}
