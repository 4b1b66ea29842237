package stack

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyALockWhoseProcessHasEndedHereIsDead(t *testing.T) {
	here, err := os.Hostname()
	require.NoError(t, err)
	ended := exec.Command("true")
	require.NoError(t, ended.Run())
	lock := func(host string, pid int) string {
		return fmt.Sprintf("\n  file:///state/.pulumi/locks/a.json: created by ops@%s (pid %d) at 2030-01-01T00:00:00Z", host, pid)
	}
	dead := lock(here, ended.Process.Pid)
	for locks, want := range map[string]bool{
		dead: true, lock(here, os.Getpid()): false, lock("other-"+here, ended.Process.Pid): false, dead + lock(here, os.Getpid()): false, "": false,
	} {
		_, all := deadLocks(errors.New("the stack is currently locked by 1 lock(s)." + locks))
		assert.Equal(t, want, all, locks)
	}
}
