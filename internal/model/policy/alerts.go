package policy

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
)

// Alerts are some of the alerts of one Alertmanager, which is reached by its URL or else through its Service.
type Alerts struct {
	URL string
	// Service is namespace/name:port.
	Service string
	// Matchers must all match. Each is written as amtool takes it.
	Matchers []string
}

// Silence mutes the alerts of the current node.
type Silence struct {
	Alerts
	// NodeLabels are those in which an alert may name its node, or the node's address.
	NodeLabels []string
}

// Matcher is one test of a label, under the names of Alertmanager's API.
type Matcher struct {
	Name    string `json:"name"`
	Value   string `json:"value"`
	IsRegex bool   `json:"isRegex"`
	IsEqual bool   `json:"isEqual"`
}

var (
	serviceSyntax = regexp.MustCompile(`^([a-z0-9-]+)/([a-z0-9-]+:[a-z0-9-]+)$`)
	matcherSyntax = regexp.MustCompile(`^\s*([a-zA-Z_]\w*)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*"|[^"',=~\s][^"',=]*?)\s*$`)
)

// ParseMatcher reads one such as severity=~"warning|critical".
func ParseMatcher(text string) (Matcher, error) {
	parts := matcherSyntax.FindStringSubmatch(text)
	if parts == nil {
		return Matcher{}, fmt.Errorf(`%q is no matcher; write one test in each item, such as severity=~"warning|critical"`, text)
	}
	m := Matcher{Name: parts[1], Value: parts[3], IsRegex: parts[2] == "=~" || parts[2] == "!~", IsEqual: parts[2][0] == '='}
	if unquoted, err := strconv.Unquote(m.Value); err == nil {
		m.Value = unquoted
	} else if m.Value[0] == '"' {
		// Alertmanager keeps an escape that it does not know, such as a pattern's \d.
		m.Value = m.Value[1 : len(m.Value)-1]
	}
	if _, err := regexp.Compile(m.Value); m.IsRegex && err != nil {
		return m, fmt.Errorf("%q: %w", text, err)
	}
	return m, nil
}

// ProxyPath is where the API server passes requests on to the Service.
func (a Alerts) ProxyPath() string {
	return serviceSyntax.ReplaceAllString(a.Service, "/api/v1/namespaces/$1/services/$2/proxy")
}

// Validate begins its error with the key at fault. It never quotes the URL, which may hold a password.
func (a Alerts) Validate() error {
	switch address, err := url.Parse(a.URL); {
	case (a.URL == "") == (a.Service == ""):
		return errors.New("give one of url and service")
	case a.Service != "" && !serviceSyntax.MatchString(a.Service):
		return fmt.Errorf("service: write %q as namespace/name:port, such as monitoring/alertmanager-operated:9093", a.Service)
	case a.URL != "" && (err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https"):
		return errors.New("url: it should read like https://alertmanager.example.com")
	}
	for i, text := range a.Matchers {
		if _, err := ParseMatcher(text); err != nil {
			return fmt.Errorf("matchers[%d]: %w", i, err)
		}
	}
	return nil
}
