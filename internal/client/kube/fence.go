package kube

import (
	"net/http"
	"strings"
)

// fence asks BeforeChange about each write, also those that Helm makes. A Lease is the lock itself.
func (c *Client) fence(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		changes := request.Method != http.MethodGet && !request.URL.Query().Has("dryRun")
		if changes && c.BeforeChange != nil && !strings.Contains(request.URL.Path, "/apis/coordination.k8s.io/") {
			if err := c.BeforeChange(request.Context()); err != nil {
				return nil, err
			}
		}
		return next.RoundTrip(request)
	})
}
