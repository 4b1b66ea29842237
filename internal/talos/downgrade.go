package talos

import (
	"context"
	"strings"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"

	"github.com/hop-cluster/hop/internal/model/version"
)

// EnableEtcdDowngrade has etcd rewrite its data for the minor below its own. Asking twice is no error.
func (c *Client) EnableEtcdDowngrade(ctx context.Context, node string, to version.Line) error {
	return c.write(ctx, node, writeTimeout, func(ctx context.Context, api *client.Client) error {
		_, err := api.EtcdDowngradeValidate(ctx, &machineapi.EtcdDowngradeValidateRequest{Version: to.String()})
		if err == nil {
			_, err = api.EtcdDowngradeEnable(ctx, &machineapi.EtcdDowngradeEnableRequest{Version: to.String()})
		}
		if err != nil && strings.Contains(err.Error(), "downgrade job in progress") {
			return nil
		}
		return err
	})
}

// CancelEtcdDowngrade lets etcd's data follow its members up again. etcd reports success whatever it did.
func (c *Client) CancelEtcdDowngrade(ctx context.Context, node string) error {
	return c.write(ctx, node, writeTimeout, func(ctx context.Context, api *client.Client) error {
		_, err := api.EtcdDowngradeCancel(ctx)
		return err
	})
}
