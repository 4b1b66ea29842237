package talos

import (
	"context"
	"errors"
	"net"
	"regexp"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Interrupted reports whether a call failed on the way, and not because the node said no.
func Interrupted(err error) bool {
	switch status.Code(err) {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled:
		return true
	}
	var network net.Error
	return errors.As(err, &network) || errors.Is(err, context.Canceled)
}

var (
	grpcFraming = regexp.MustCompile(`^.*desc = `)
	// The ports in a socket's error change with each try, and would make one long wait read like many.
	socketFraming = regexp.MustCompile(`^.*(transport|dialing|connect|read|write): `)
)

// plainError keeps a gRPC error's code and drops its framing.
type plainError struct{ error }

func (p plainError) Unwrap() error { return p.error }

func (p plainError) Error() string {
	if status.Code(p.error) == codes.DeadlineExceeded {
		return "no answer in time"
	}
	text := grpcFraming.ReplaceAllString(p.error.Error(), "")
	if status.Code(p.error) == codes.Unavailable {
		text = socketFraming.ReplaceAllString(strings.Trim(text, `"\`), "")
	}
	return text
}

func plain(err error) error {
	if _, isGRPC := status.FromError(err); !isGRPC {
		return err
	}
	return plainError{err}
}
