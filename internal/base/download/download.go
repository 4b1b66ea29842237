// Package download makes one GET of a bounded size.
package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
)

// StatusError is an answer other than 200.
type StatusError struct {
	Code   int
	Status string
}

func (e StatusError) Error() string { return e.Status }

// Has reports whether an error is an answer with one of some codes.
func Has(err error, codes ...int) bool {
	answer, ok := errors.AsType[StatusError](err)
	return ok && slices.Contains(codes, answer.Code)
}

// Get reads an address. Its error names neither the user nor the query, which may hold a token.
func Get(ctx context.Context, client *http.Client, address *url.URL, limit int64) ([]byte, error) {
	content, err := get(ctx, client, address, limit)
	if call, ok := errors.AsType[*url.Error](err); ok {
		err = call.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot fetch %s: %w", Public(address), err)
	}
	return content, nil
}

func get(ctx context.Context, client *http.Client, address *url.URL, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, StatusError{response.StatusCode, response.Status}
	}
	return io.ReadAll(http.MaxBytesReader(nil, response.Body, limit))
}

// Public is an address without what may be secret.
func Public(address *url.URL) string {
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}
