package lineage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/klauspost/compress/gzip"
)

const requestTimeout = 5 * time.Second

// A transport delivers the events of one run, one at a time.
type transport interface {
	send(ctx context.Context, event []byte) error
	Close() error
}

func (d destination) open() (transport, error) {
	switch d.Type {
	case "http", "async_http":
		return d.overHTTP()
	case "file":
		f, err := os.OpenFile(cmp.Or(d.Path, d.JavaPath), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			return nil, fmt.Errorf("%w (name a file in a folder that exists, with lineage.File or OPENLINEAGE__TRANSPORT__LOG_FILE_PATH)", err)
		}
		return file{f}, nil
	}
	return nil, fmt.Errorf("the transport type is %q (set OPENLINEAGE__TRANSPORT__TYPE to http or file, or OPENLINEAGE_DISABLED to true)", d.Type)
}

type file struct{ *os.File }

// send writes once, so that jobs can share the file.
func (f file) send(ctx context.Context, event []byte) error {
	defer context.AfterFunc(ctx, func() { f.Close() })() // ends a write to a full pipe
	_, err := f.Write(append(event, '\n'))
	return err
}

type server struct {
	client  *http.Client
	url     string
	header  http.Header
	gzipped bool
}

// overHTTP checks the settings. No error shows the URL or the key, which may be secret.
func (d destination) overHTTP() (transport, error) {
	u, err := url.Parse(d.URL)
	key := cmp.Or(d.Auth.Key, d.Auth.JavaKey)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("the server's address is not a URL (give OPENLINEAGE_URL or lineage.HTTP http://HOST:PORT or https://HOST:PORT)")
	case d.Auth.Type != "" && d.Auth.Type != "api_key":
		return nil, fmt.Errorf("the auth type is %q (use api_key)", d.Auth.Type)
	case d.Auth.Type != "" && key == "", strings.ContainsFunc(key, unicode.IsControl):
		return nil, errors.New("the API key is missing or has a control character (set OPENLINEAGE__TRANSPORT__AUTH__API_KEY to one line)")
	case d.Compression != "" && !strings.EqualFold(d.Compression, "gzip"):
		return nil, fmt.Errorf("the compression is %q (use gzip, or none)", d.Compression)
	}
	s := &server{
		url: u.JoinPath(cmp.Or(d.Endpoint, "api/v1/lineage")).String(), gzipped: d.Compression != "",
		header: http.Header{"Content-Type": {"application/json"}},
		client: &http.Client{
			Timeout: requestTimeout,
			// Events are rare, and an idle connection would outlive the job.
			Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
			// Following one can turn the POST into a GET, whose success delivers nothing.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if key != "" {
		s.header.Set("Authorization", "Bearer "+key)
	}
	if s.gzipped {
		s.header.Set("Content-Encoding", "gzip")
	}
	return s, nil
}

func (s *server) send(ctx context.Context, event []byte) error {
	if s.gzipped {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if _, err := w.Write(event); errors.Join(err, w.Close()) != nil {
			return errors.New("the event cannot be compressed")
		}
		event = packed.Bytes()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(event))
	if err != nil {
		return withoutURL(err)
	}
	request.Header = s.header.Clone()
	response, err := s.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	response.Body.Close()
	if response.StatusCode/100 != 2 {
		return refusal(response.StatusCode)
	}
	return nil
}

func (s *server) Close() error {
	s.client.CloseIdleConnections() // also ends a dial that its request has given up on
	return nil
}

func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

// A refusal is the status of an answer.
type refusal int

func (r refusal) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(r), http.StatusText(int(r)))
}

// mayPass reports whether another try could end otherwise.
func mayPass(err error) bool {
	status, answered := errors.AsType[refusal](err)
	return !answered || status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
}
