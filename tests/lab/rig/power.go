package rig

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

// consoleShown is how much of a console an error shows.
const consoleShown = 4000

// Hardware is what a node runs on.
type Hardware interface {
	// Boot returns the process that runs the node until it reboots.
	Boot() *exec.Cmd
	// Cut tries to end that process as a power failure would.
	Cut(*tools.Child)
}

// Power keeps a node running while it is switched on.
type Power struct {
	// Console is the path of the file with all that the node has printed.
	Console string

	hardware Hardware

	mu sync.Mutex
	// off is closed to cut the power, and down once that has happened. Both are nil while the node is off.
	off, down chan struct{}
}

// NewPower returns the switch of a node, which is off. Closing the rig switches it off again.
func (r *Rig) NewPower(hardware Hardware, console string) *Power {
	p := &Power{Console: console, hardware: hardware}
	r.OnClose(func() error { p.PowerOff(); return nil })
	return p
}

// ConsoleTail is the last that the node has printed.
func (p *Power) ConsoleTail() []byte {
	console, _ := os.ReadFile(p.Console)
	return console[max(0, len(console)-consoleShown):]
}

// PowerOn starts the node, and does not wait for it.
func (p *Power) PowerOn() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.off != nil {
		return
	}
	off, down := make(chan struct{}), make(chan struct{})
	p.off, p.down = off, down
	go func() {
		defer close(down)
		if err := p.run(off); err != nil {
			fmt.Fprintf(os.Stderr, "the node of %s cannot be started: %v\n", p.Console, err)
		}
	}()
}

// PowerOff cuts the node's power.
func (p *Power) PowerOff() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.off != nil {
		close(p.off)
		<-p.down
		p.off, p.down = nil, nil
	}
}

// run boots the node again whenever it ends, which is how it reboots.
func (p *Power) run(off <-chan struct{}) error {
	console, err := os.OpenFile(p.Console, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer console.Close()
	for {
		cmd := p.hardware.Boot()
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
			p.end(running)
		}
		select {
		case <-time.After(time.Second):
		case <-off:
			return nil
		}
	}
}

func (p *Power) end(running *tools.Child) {
	for {
		p.hardware.Cut(running)
		select {
		case <-running.Done():
			return
		case <-time.After(time.Second):
		}
	}
}
