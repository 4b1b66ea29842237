//go:build !unix

package stack

import "os/exec"

// interruptOnce leaves Ctrl-C to the console, which sends it to Pulumi too.
func interruptOnce(cmd *exec.Cmd) { cmd.Cancel = nil }
