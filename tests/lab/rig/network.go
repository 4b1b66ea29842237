package rig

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

// The network of real nodes.
const (
	Bridge = "lab0"
	// Gateway is the bridge's address, where the lab serves images, files and the cluster's endpoint.
	Gateway     = "10.5.0.1"
	PrefixBits  = 16
	PodCIDR     = "10.244.0.0/16"
	ServiceCIDR = "10.96.0.0/12"
	APIPort     = 6443
)

// IP runs lines of iproute2 commands.
func IP(format string, args ...any) error { return runBatch(fmt.Sprintf(format, args...)) }

func runBatch(lines string, options ...string) error {
	cmd := exec.Command("ip", append(options, "-batch", "-")...)
	cmd.Stdin = strings.NewReader(lines)
	return tools.Run(cmd)
}

func (r *Rig) startBridge() error {
	// A bridge without an address of its own takes that of a port, and changes it as ports come and go.
	if err := IP("link add %s address 02:00:00:00:00:01 up type bridge\naddress add %s/%d dev %[1]s", Bridge, Gateway, PrefixBits); err != nil {
		return err
	}
	r.OnClose(func() error { return IP("link delete %s", Bridge) })
	return nil
}

// startEndpoint hands each connection to the first control plane that takes it, as a plain load balancer does.
func (r *Rig) startEndpoint() error {
	listener, err := net.Listen("tcp", fmt.Sprintf("%s:%d", Gateway, APIPort))
	if err != nil {
		return err
	}
	r.OnClose(listener.Close)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.balance(client)
		}
	}()
	return nil
}

func (r *Rig) balance(client net.Conn) {
	defer client.Close()
	for _, m := range r.controlPlanes {
		server, err := net.DialTimeout("tcp", netip.AddrPortFrom(m.Address, APIPort).String(), time.Second)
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
