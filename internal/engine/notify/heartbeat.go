package notify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/base/download"
)

const heartbeatTimeout = 10 * time.Second

// Heartbeat is the URL of a monitor that raises an alarm when it hears nothing. It may be empty.
type Heartbeat string

func (h Heartbeat) parse() (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(string(h)))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("hop:heartbeat must be an https:// or http:// address")
	}
	return address, nil
}

// Validate sends nothing.
func (h Heartbeat) Validate() (err error) {
	if h != "" {
		_, err = h.parse()
	}
	return err
}

// Send makes one GET request.
func (h Heartbeat) Send(ctx context.Context) error {
	address, err := h.parse()
	if err != nil {
		return h.Validate()
	}
	const longestAnswer = 1 << 20
	_, err = download.Get(ctx, &http.Client{Timeout: heartbeatTimeout}, address, longestAnswer)
	if err == nil || download.Has(err, http.StatusCreated, http.StatusAccepted, http.StatusNoContent) {
		return nil
	}
	return fmt.Errorf("hop:heartbeat was not told: %s", cause(err, string(h)))
}
