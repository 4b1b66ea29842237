package kube

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/hop-cluster/hop/internal/base/wait"
)

// retryTimeout outlasts an API server's restart. Waits for a whole reboot bring their own timeout.
const retryTimeout = 2 * time.Minute

// Transient reports whether an error means only that the API is unreachable for now.
func Transient(err error) bool {
	return errors.As(err, new(*url.Error)) || errors.As(err, new(net.Error)) ||
		utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) ||
		(err != nil && strings.Contains(err.Error(), "when reading response body")) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsInternalError(err) || apierrors.IsUnexpectedServerError(err) ||
		apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsResourceExpired(err)
}

// Retry repeats a call that is safe to repeat, while the API is unreachable or another writer got there first.
func Retry(ctx context.Context, call func(context.Context) error) error {
	var lasting error
	err := wait.For(ctx, retryTimeout, nil, func(ctx context.Context) error {
		err := call(ctx)
		if Transient(err) || apierrors.IsConflict(err) {
			return err
		}
		lasting = err
		return nil
	})
	if err != nil {
		return err
	}
	return lasting
}
