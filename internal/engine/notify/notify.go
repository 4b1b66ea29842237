// Package notify sends word of a hop to the operator's services. Their URLs are secrets, and no error quotes one.
package notify

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/nicholas-fedor/shoutrrr/pkg/router"

	"github.com/hop-cluster/hop/internal/base/secret"
)

// longest keeps a message within what each of the services takes.
const longest = 1000

// Receivers are URLs as Shoutrrr takes them. A plain http or https one is a webhook.
type Receivers []string

func serviceURL(text string) string {
	if text = strings.TrimSpace(text); strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") {
		return "generic+" + text
	}
	return text
}

// Validate sends nothing.
func (r Receivers) Validate() error {
	var errs []error
	for i, text := range r {
		var services router.ServiceRouter
		scheme, address, err := services.ExtractServiceName(serviceURL(text))
		if err != nil || address.Host == "" || !slices.Contains(services.ListServices(), scheme) {
			errs = append(errs, fmt.Errorf("hop:notify[%d] is not the URL of a service that hop knows; write one such as ntfy://HOST/TOPIC, "+
				"discord://TOKEN@ID, slack://hook:TOKEN@webhook, or a webhook's https:// address", i))
		} else if scheme != "matrix" && services.AddService(serviceURL(text)) != nil { // Matrix logs in at this point.
			errs = append(errs, fmt.Errorf("hop:notify[%d] lacks a part that %s needs, or has an option that it does not know", i, scheme))
		}
	}
	return errors.Join(errs...)
}

// mentions are what Slack and Discord would ring a whole channel for. Much of a message's text comes from the cluster.
var mentions = regexp.MustCompile(`(@|<[!@#])(\w)`)

// Send tells each receiver once, and waits ten seconds at most.
func (r Receivers) Send(message string) error {
	message = mentions.ReplaceAllString(message, "$1\u200b$2")
	if len(message) > longest {
		message = strings.ToValidUTF8(message[:longest], "") + "…"
	}
	errs := make([]error, len(r))
	var sending sync.WaitGroup
	for i, text := range r {
		sending.Go(func() {
			services, err := router.New(nil, serviceURL(text))
			if err == nil {
				err = errors.Join(services.Send(message, nil)...)
			}
			if err != nil {
				errs[i] = fmt.Errorf("hop:notify[%d] was not told: %s", i, cause(err, text))
			}
		})
	}
	sending.Wait()
	return errors.Join(errs...)
}

// cause is the end of an error, without any part of the URL.
func cause(err error, address string) string {
	unescaped, _ := url.PathUnescape(address)
	parts := strings.FieldsFunc(address+"/"+unescaped, func(r rune) bool { return strings.ContainsRune("/:@?&=", r) })
	text := secret.NewMask(slices.DeleteFunc(parts, secret.Common)).Text(err.Error())
	if errors.Is(err, router.ErrServiceTimeout) {
		return "it did not answer in time"
	}
	if i := strings.LastIndex(text, ": "); i >= 0 && !strings.Contains(text[i:], "://") {
		return text[i+2:]
	}
	return "it did not take the message"
}
