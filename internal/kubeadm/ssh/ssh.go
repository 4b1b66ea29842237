// Package ssh runs scripts as root on hosts, through the system's ssh. That brings the operator's own config, agent,
// jump hosts and known host keys.
package ssh

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// unreachableStatus is how ssh exits for a failure of its own.
const unreachableStatus = 255

// always come before the operator's config, and so overrule it.
var always = []string{
	"BatchMode=yes", "StrictHostKeyChecking=yes", "UpdateHostKeys=no", "RequestTTY=no", "RemoteCommand=none", "ForwardAgent=no",
	"ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3", "LogLevel=ERROR",
}

// remote is all that a host's login shell sees, but for the script's name. The script and its arguments come through
// the first line of standard input, so that no list of processes shows them.
const remote = `sh -c 'test "$(id -u)" = 0 || set -- sudo -n "$@"; exec "$@"' hop sh -c 'read -r line && eval "$(echo "$line" | base64 -d)"' hop-`

// Client is safe for concurrent use. Close must follow.
type Client struct {
	options []string
	// sockets is the folder of the shared connections. It is empty on Windows, whose ssh shares none.
	sockets string

	mu   sync.Mutex
	used []string
}

// New connects to nothing yet. The config file and the user may be empty.
func New(config, user string) (*Client, error) {
	if _, err := exec.LookPath("ssh"); err != nil {
		return nil, errors.New("hop reaches kubeadm's hosts with the program ssh, which is not on the PATH; install OpenSSH's client")
	}
	c := &Client{}
	if config != "" {
		if _, err := os.Stat(config); err != nil {
			return nil, fmt.Errorf("hop:ssh.config: %w", err)
		}
		c.options = append(c.options, "-F", config)
	}
	if user != "" {
		c.options = append(c.options, "-l", user)
	}
	for _, option := range always {
		c.options = append(c.options, "-o", option)
	}
	if runtime.GOOS == "windows" {
		return c, nil
	}
	// A socket's path has about 100 bytes, which the usual temporary folder of macOS half fills.
	var err error
	c.sockets, err = os.MkdirTemp("/tmp", "hop-ssh-")
	return c, err
}

// Close ends the shared connections. Those of a killed run end by themselves.
func (c *Client) Close() {
	if c.sockets == "" {
		return
	}
	var closing sync.WaitGroup
	c.mu.Lock()
	used := slices.Clone(c.used)
	c.mu.Unlock()
	for _, host := range used {
		closing.Go(func() { _ = c.command(context.Background(), host, []string{"-O", "exit"}).Run() })
	}
	closing.Wait()
	_ = os.RemoveAll(c.sockets)
}

func (c *Client) command(ctx context.Context, host string, options []string, command ...string) *exec.Cmd {
	if c.sockets != "" {
		c.mu.Lock()
		if !slices.Contains(c.used, host) {
			c.used = append(c.used, host)
		}
		socket := filepath.Join(c.sockets, strconv.Itoa(slices.Index(c.used, host)))
		c.mu.Unlock()
		options = append(options, "-o", "ControlMaster=auto", "-o", "ControlPersist=30", "-o", "ControlPath="+socket)
	}
	cmd := exec.CommandContext(ctx, "ssh", slices.Concat(c.options, options, []string{"--", host}, command)...)
	// A jump host's process may keep the pipes open.
	cmd.WaitDelay = time.Second
	return cmd
}

// HasEntry reports whether the config gives a name an address of its own.
func (c *Client) HasEntry(ctx context.Context, name string) bool {
	config, err := exec.CommandContext(ctx, "ssh", slices.Concat(c.options, []string{"-G", "--", name})...).Output()
	return err == nil && !slices.Contains(strings.Fields(strings.ReplaceAll(string(config), " ", "=")), "hostname="+strings.ToLower(name))
}

// Script is a POSIX shell script and its arguments.
type Script struct {
	// Name is what sudo's log shows of it.
	Name, Text string
	Args       []string
}

// String is the script with its arguments set.
func (s Script) String() string {
	words := []string{"set", "--"}
	for _, arg := range s.Args {
		words = append(words, "'"+strings.ReplaceAll(arg, "'", `'\''`)+"'")
	}
	return strings.Join(words, " ") + "\n" + s.Text
}

// Unreachable is a failure of ssh itself. A script that had begun may have run to any point.
type Unreachable struct{ Reason string }

func (u Unreachable) Error() string { return u.Reason }

// Run runs a script as root. Its input may be nil. A failure's error has the end of what the script wrote to stderr.
func (c *Client) Run(ctx context.Context, host string, script Script, input io.Reader, output io.Writer) error {
	var stderr bytes.Buffer
	cmd := c.command(ctx, host, []string{"-o", "ClearAllForwardings=yes"}, remote+script.Name)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(base64.StdEncoding.EncodeToString([]byte(script.String()))+"\n"), output, &stderr
	if input != nil {
		cmd.Stdin = io.MultiReader(cmd.Stdin, input)
	}
	err := cmd.Run()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return Unreachable{"ssh " + host + ": " + context.Cause(ctx).Error()}
	case cmd.ProcessState.ExitCode() == unreachableStatus:
		return unreachable(host, stderr.String())
	}
	return errors.New(cmp.Or(LastLines(stderr.String(), 8), script.Name+": "+err.Error()))
}

func unreachable(host, stderr string) error {
	if strings.Contains(stderr, "Host key verification failed") {
		return Unreachable{fmt.Sprintf("ssh does not know the host key of %s, or that key has changed; hop never accepts one, so check it with `ssh %[1]s`", host)}
	}
	return Unreachable{cmp.Or(LastLines(stderr, 1), "ssh lost its connection to "+host)}
}

// LastLines is the end of a program's output.
func LastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(text, "\r", "")), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
