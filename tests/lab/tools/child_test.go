package tools_test

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

func TestAChildDiesWithAParentThatIsKilled(t *testing.T) {
	const asParent = "HOP_TEST_AS_PARENT"
	if os.Getenv(asParent) != "" {
		child := exec.Command("sleep", "120")
		child.Stdout = os.Stdout
		_, err := tools.StartChild(child)
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}

	// The pipe ends only when the child, which holds it too, is gone.
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	parent := exec.Command(os.Args[0], "-test.run", t.Name())
	parent.Env, parent.Stdout = append(os.Environ(), asParent+"=1"), writer
	require.ErrorContains(t, parent.Run(), "killed")
	require.NoError(t, writer.Close())
	require.NoError(t, reader.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = io.ReadAll(reader)
	require.NoError(t, err)
}
