package realtalos

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/hop-cluster/hop/tests/lab/scenario"
	"github.com/hop-cluster/hop/tests/lab/tools"
)

// hardware is what a node runs on.
type hardware interface {
	// boot returns the process that runs the node until it reboots.
	boot() *exec.Cmd
	// cut tries to end that process as a power failure would.
	cut(*tools.Child)
}

// Node is one real Talos node.
type Node struct {
	scenario.Machine
	// Console is the path of the file with all that the node has printed.
	Console string

	cluster  *Cluster
	dir      string
	config   []byte
	hardware hardware

	mu sync.Mutex
	// off is closed to cut the power, and down once that has happened. Both are nil while the node is off.
	off, down chan struct{}
}

func (n *Node) prefix() string { return netip.PrefixFrom(n.Address, prefixBits).String() }

// PowerOn starts the node, and does not wait for it.
func (n *Node) PowerOn() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.off != nil {
		return
	}
	off, down := make(chan struct{}), make(chan struct{})
	n.off, n.down = off, down
	go func() {
		defer close(down)
		if err := n.run(off); err != nil {
			fmt.Fprintf(os.Stderr, "%s cannot be started: %v\n", n.Name, err)
		}
	}()
}

// PowerOff cuts the node's power.
func (n *Node) PowerOff() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.off != nil {
		close(n.off)
		<-n.down
		n.off, n.down = nil, nil
	}
}

// run boots the node again whenever it ends, which is how it reboots.
func (n *Node) run(off <-chan struct{}) error {
	console, err := os.OpenFile(n.Console, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer console.Close()
	for {
		cmd := n.hardware.boot()
		cmd.Stdout, cmd.Stderr = console, console
		// Ctrl-C at the terminal is for the command that runs in the lab.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		running, err := tools.StartChild(cmd)
		if err != nil {
			return err
		}
		select {
		case <-running.Done():
		case <-off:
			n.end(running)
		}
		select {
		case <-time.After(time.Second):
		case <-off:
			return nil
		}
	}
}

func (n *Node) end(running *tools.Child) {
	for {
		n.hardware.cut(running)
		select {
		case <-running.Done():
			return
		case <-time.After(time.Second):
		}
	}
}
