package nodeconfig

import (
	"net/netip"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/nethelpers"
)

// Admits says which connections from an address reach the Talos API. A firewall that blocks by default lets those
// live that are open.
func (c *Config) Admits(from netip.Addr) (fresh, open bool) {
	for _, route := range c.NetworkBlackholeRouteConfigs() {
		if to, err := netip.ParsePrefix(route.Name()); err == nil && to.Contains(from) {
			return false, false
		}
	}
	holds := func(subnets []netip.Prefix) bool {
		return slices.ContainsFunc(subnets, func(subnet netip.Prefix) bool { return subnet.Contains(from) })
	}
	blocks := c.NetworkRules().DefaultAction() == nethelpers.DefaultActionBlock
	for _, rule := range c.NetworkRules().Rules() {
		forAPI := rule.Protocol() == nethelpers.ProtocolTCP &&
			slices.ContainsFunc(rule.PortRanges(), func(ports [2]uint16) bool { return ports[0] <= constants.ApidPort && constants.ApidPort <= ports[1] })
		if listed := holds(rule.Subnets()) && !holds(rule.ExceptSubnets()); forAPI && listed == blocks {
			return listed, listed
		}
	}
	return !blocks, true
}
