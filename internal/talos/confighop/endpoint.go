package confighop

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

const endpointTimeout = 3 * time.Second

// reachEndpoint connects to a config's control plane endpoint. hop's own client would fail over and notice nothing.
func reachEndpoint(ctx context.Context, config *machineconfig.Config) error {
	host, port := config.Identity().EndpointAddress()
	if host == "" {
		return errors.New("it is not a URL")
	}
	conn, err := (&net.Dialer{Timeout: endpointTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	return conn.Close()
}

func (c change) movesEndpoint() bool {
	return c.live.Identity().Endpoint != c.wanted.Identity().Endpoint
}

// mayLoseEndpoint reports whether the change could take a VIP or an API server from behind the endpoint.
func (c change) mayLoseEndpoint() bool {
	return c.ControlPlane && !c.movesEndpoint() && (c.touchesNetwork() || c.takes() == machineconfig.Restart)
}
