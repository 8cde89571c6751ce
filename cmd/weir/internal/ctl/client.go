// Package ctl is the commands of weir ctl. Each is a few calls to the API of a control
// server, or of a gateway's admin address, printed as a table or as JSON.
package ctl

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	requestTimeout = 40 * time.Second
	maxReply       = 64 << 20
)

// Client is a connection to one server, and the way to print its replies.
type Client struct {
	// Server is the URL under which the dashboard is served.
	Server, Token string
	// Note is recorded with each change.
	Note string
	JSON bool
	// Out gets results, and Err what instances could not do.
	Out, Err io.Writer
}

// call is one request. Its path is relative to the server's URL.
type call struct {
	method, path string
	query        url.Values
	body         []byte
	ifMatch      string
}

func get(path string, query url.Values) call {
	return call{method: http.MethodGet, path: path, query: query}
}

func (c Client) send(ctx context.Context, to call) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	address := strings.TrimRight(c.Server, "/") + "/" + to.path + "?" + to.query.Encode()
	r, err := http.NewRequestWithContext(ctx, to.method, address, bytes.NewReader(to.body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+c.Token)
	if to.ifMatch != "" {
		r.Header.Set("If-Match", to.ifMatch)
	}
	// A redirect would turn a change into a GET, which seems to succeed.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(r)
	if err != nil {
		return nil, fmt.Errorf("no answer from %s: %w", c.Server, cmp.Or(errors.Unwrap(err), err))
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil || response.StatusCode == http.StatusOK {
		return reply, err
	}
	var failure struct{ Error string }
	if json.Unmarshal(reply, &failure) != nil || failure.Error == "" {
		return nil, fmt.Errorf("%s answered %s for /%s, want the URL of a weir server", c.Server, response.Status, to.path)
	}
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		failure.Error += ": check WEIR_TOKEN or --token"
	}
	return nil, errors.New(failure.Error)
}

// fetch decodes a reply, and also returns it as it came.
func fetch[T any](ctx context.Context, c Client, to call) (reply T, raw json.RawMessage, err error) {
	raw, err = c.send(ctx, to)
	if err == nil && json.Unmarshal(raw, &reply) != nil {
		err = fmt.Errorf("%s did not answer in JSON, want the URL of a weir server", c.Server)
	}
	return reply, raw, err
}

// show prints a reply as it came if JSON is wanted, and otherwise through write.
func show[T any](ctx context.Context, c Client, to call, write func(*table, T)) (T, error) {
	reply, raw, err := fetch[T](ctx, c, to)
	switch {
	case err != nil:
	case c.JSON:
		_, err = c.Out.Write(raw)
	default:
		t := newTable(c.Out)
		write(t, reply)
		err = t.Flush()
	}
	return reply, err
}
