// Package alertmanager speaks version 2 of Alertmanager's API.
package alertmanager

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/policy"
)

const (
	author      = "hop"
	callTimeout = 10 * time.Second
	maxAnswer   = 32 << 20
)

// Client is one Alertmanager, and the alerts in it that matter.
type Client struct {
	policy.Alerts
	Kube *kube.Client
}

// Alert is one that fires.
type Alert struct {
	// Fingerprint stands for its labels.
	Fingerprint string
	Labels      map[string]string
	StartsAt    time.Time
	Status      struct{ SilencedBy []string }
}

// Firing lists the alerts that match, but for those that are inhibited, or that somebody other than hop has silenced.
func (c Client) Firing(ctx context.Context) (firing []Alert, err error) {
	var all []Alert
	if err := c.call(ctx, http.MethodGet, "alerts", url.Values{"inhibited": {"false"}, "filter": c.Matchers}, nil, &all); err != nil {
		return nil, err
	}
	for _, alert := range all {
		counts := true
		for _, id := range alert.Status.SilencedBy {
			var silence Silence
			if err := c.call(ctx, http.MethodGet, "silence/"+url.PathEscape(id), nil, nil, &silence); err != nil {
				return nil, err
			}
			counts = counts && silence.CreatedBy == author
		}
		if counts {
			firing = append(firing, alert)
		}
	}
	return firing, nil
}

// Started is when its process did. Alerts do not outlive that.
func (c Client) Started(ctx context.Context) (time.Time, error) {
	var status struct{ Uptime time.Time }
	err := c.call(ctx, http.MethodGet, "status", nil, nil, &status)
	return status.Uptime, err
}

// Silence mutes the alerts that pass all of its matchers.
type Silence struct {
	ID        string           `json:"id,omitempty"`
	Matchers  []policy.Matcher `json:"matchers"`
	StartsAt  time.Time        `json:"startsAt"`
	EndsAt    time.Time        `json:"endsAt"`
	CreatedBy string           `json:"createdBy"`
	Comment   string           `json:"comment"`
}

// Hold makes a silence last for a while from now, whether or not it exists yet.
func (c Client) Hold(ctx context.Context, s *Silence, lasts time.Duration) error {
	// Alertmanager extends only a silence that keeps the start which it has stored. Any other gets a new ID.
	if s.ID == "" || c.call(ctx, http.MethodGet, "silence/"+url.PathEscape(s.ID), nil, nil, s) != nil {
		s.ID, s.StartsAt = "", time.Now()
	}
	s.EndsAt, s.CreatedBy = time.Now().Add(lasts), author
	var answer struct{ SilenceID string }
	err := c.call(ctx, http.MethodPost, "silences", nil, s, &answer)
	s.ID = answer.SilenceID
	return err
}

// Expire ends a silence.
func (c Client) Expire(ctx context.Context, s *Silence) error {
	if s.ID == "" {
		return nil
	}
	return c.call(ctx, http.MethodDelete, "silence/"+url.PathEscape(s.ID), nil, nil, nil)
}

func (c Client) call(ctx context.Context, method, path string, query url.Values, body, into any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client, base := http.DefaultClient, strings.TrimSuffix(strings.TrimRight(c.URL, "/"), "/api/v2")
	if c.Service != "" {
		api := c.Kube.Core.CoreV1().RESTClient().(*rest.RESTClient)
		client, base = api.Client, api.Get().AbsPath(c.ProxyPath()).URL().String()
	}
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, base+"/api/v2/"+path+"?"+query.Encode(), &payload)
	if err != nil {
		return errors.New("the URL is malformed")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("there is no answer from Alertmanager (%w)", withURL.Err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("asking Alertmanager gave status %d", response.StatusCode)
	}
	if into != nil && json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(into) != nil {
		return errors.New("what answers is not Alertmanager's API")
	}
	return nil
}
