//go:build !unix

package hook

import "os/exec"

// stopAsGroup has no process groups to work with here, so a cancel ends only the command itself.
func stopAsGroup(*exec.Cmd) (kill func()) { return func() {} }
