package workloads

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"
)

// Site is a Service as its visitors see it: on a loopback address, with 200 while it has a ready endpoint and 503
// while it has none.
type Site struct {
	URL string
	// Endpoints counts those that are ready.
	Endpoints func() int

	failures atomic.Int64
}

// Failures counts the requests that got 503, and the times that the Service lost its last ready endpoint, so that
// an outage between two requests counts too.
func (s *Site) Failures() int { return int(s.failures.Load()) }

// Site publishes a Service until the stand-ins are closed.
func (w *Workloads) Site(namespace, service string) (*Site, error) {
	site := &Site{Endpoints: func() (ready int) {
		for _, slice := range all[discoveryv1.EndpointSlice](w, endpointSlices) {
			for _, endpoint := range slice.Endpoints {
				if belongs(slice, namespace, service) && endpointReady(endpoint) {
					ready++
				}
			}
		}
		return ready
	}}
	up := func(object any) bool {
		slice := object.(*discoveryv1.EndpointSlice)
		return belongs(slice, namespace, service) && slices.ContainsFunc(slice.Endpoints, endpointReady)
	}
	_, err := w.informer(endpointSlices).AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
		if up(before) && !up(after) {
			site.failures.Add(1)
		}
	}})
	if err != nil {
		return nil, err
	}
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		if !w.backed(namespace, service) {
			site.failures.Add(1)
			http.Error(rw, "no ready endpoint", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(rw, "ok\n")
	}))
	w.closers.Add(server.Close)
	site.URL = server.URL
	return site, nil
}
