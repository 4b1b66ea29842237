package stack

import (
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// lockLine is how a backend in a folder or a bucket names each holder of a stack's lock. Pulumi has no other way to ask.
var lockLine = regexp.MustCompile(`(?m): created by (.*@(\S+) \(pid (\d+)\)) at \S+$`)

// deadLocks names the holders in the error of a locked stack. all is true if there are some, and each is a process of
// this machine that has ended. Nothing proves that of a process elsewhere.
func deadLocks(err error) (holders []string, all bool) {
	here, hostErr := os.Hostname()
	if err == nil || hostErr != nil || !strings.Contains(err.Error(), "the stack is currently locked") {
		return nil, false
	}
	for _, lock := range lockLine.FindAllStringSubmatch(err.Error(), -1) {
		if pid, _ := strconv.Atoi(lock[3]); lock[2] != here || mayRun(pid) {
			return nil, false
		}
		holders = append(holders, lock[1])
	}
	return holders, len(holders) > 0
}

// mayRun is true also of a process that hop may not signal.
func mayRun(pid int) bool {
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer process.Release() //nolint:errcheck // it only frees a handle
	return !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
