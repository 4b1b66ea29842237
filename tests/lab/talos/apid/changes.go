package apid

import (
	"path"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
)

var changingMethods = strings.Fields(`ApplyConfiguration Upgrade Reboot Rollback Shutdown Reset Bootstrap ServiceRestart
	EtcdDefragment EtcdForfeitLeadership EtcdDowngradeEnable EtcdDowngradeCancel EtcdRecover`)

// changes reports whether the call may change a node. A dry run does not.
func (c *call) changes() bool {
	var apply machine.ApplyConfigurationRequest
	if path.Base(c.method) == "ApplyConfiguration" && convert(&c.request, &apply) == nil && apply.GetDryRun() {
		return false
	}
	return slices.Contains(changingMethods, path.Base(c.method))
}
