package realtalos

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"strings"
	"time"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

const (
	bridge = "lab0"
	// gateway is the bridge's address, where the lab serves images, configs and the cluster's endpoint.
	gateway     = "10.5.0.1"
	prefixBits  = 16
	podCIDR     = "10.244.0.0/16"
	serviceCIDR = "10.96.0.0/12"
	apiPort     = 6443
)

// ip runs lines of iproute2 commands.
func ip(format string, args ...any) error {
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(format, args...))
	return tools.Run(cmd)
}

func (c *Cluster) startBridge() error {
	// A bridge without an address of its own takes that of a port, and changes it as ports come and go.
	if err := ip("link add %s address 02:00:00:00:00:01 up type bridge\naddress add %s/%d dev %[1]s", bridge, gateway, prefixBits); err != nil {
		return err
	}
	c.onClose(func() error { return ip("link delete %s", bridge) })
	return nil
}

// startEndpoint hands each connection to the first control plane that takes it, as a plain load balancer does.
func (c *Cluster) startEndpoint() error {
	listener, err := net.Listen("tcp", fmt.Sprintf("%s:%d", gateway, apiPort))
	if err != nil {
		return err
	}
	c.onClose(listener.Close)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go c.balance(client)
		}
	}()
	return nil
}

func (c *Cluster) balance(client net.Conn) {
	defer client.Close()
	for _, m := range c.scenario.Machines()[:c.scenario.ControlPlanes] {
		server, err := net.DialTimeout("tcp", netip.AddrPortFrom(m.Address, apiPort).String(), time.Second)
		if err != nil {
			continue
		}
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		_, _ = io.Copy(client, server)
		return
	}
}
