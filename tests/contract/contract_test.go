// Package contract_test holds the simulator to real Talos. Each test says what a node does, and runs on simulated
// nodes or, with HOP_REAL, on real ones. Where the two differ, the simulator is wrong.
package contract_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/cosi-project/runtime/pkg/controller/generic"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// node is the one that a test talks to.
type node struct {
	*lab.Lab
	lab.Member
	api *client.Client
}

// start takes what the scenario has in common, and what each engine needs to make such a node. It returns the last one.
func start(t *testing.T, scenario, onReal, onSimulated string) node {
	var n node
	if labtest.Real() {
		n.Lab = labtest.StartReal(t, scenario+onReal)
	} else {
		n.Lab = labtest.Start(t, scenario+onSimulated)
	}
	members, err := n.Members(t.Context())
	require.NoError(t, err)
	n.Member, n.api = members[len(members)-1], labtest.TalosClient(t, n.Lab)
	return n
}

type clause struct {
	name string
	run  func(*testing.T)
}

// inTurn goes on after a failure, so that one slow run shows every difference.
func inTurn(t *testing.T, clauses ...clause) {
	for _, c := range clauses {
		t.Run(c.name, c.run)
	}
}

func (n node) to(t *testing.T) context.Context { return client.WithNode(t.Context(), n.Address) }

// eventually has the patience for real nodes, and looks often enough for simulated ones.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	patience, pause := 30*time.Second, 10*time.Millisecond
	if labtest.Real() {
		patience, pause = 6*time.Minute, 250*time.Millisecond
	}
	require.Eventually(t, holds, patience, pause, what)
}

func get[T generic.ResourceWithRD](t *testing.T, n node, id string) T {
	t.Helper()
	found, err := safe.StateGetByID[T](n.to(t), n.api.COSI, id)
	require.NoError(t, err)
	return found
}

func (n node) read(t *testing.T, path string) (string, error) {
	ctx, cancel := context.WithTimeout(n.to(t), 10*time.Second)
	defer cancel()
	stream, err := n.api.Read(ctx, path)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	content, err := io.ReadAll(stream)
	return strings.TrimSpace(string(content)), err
}

func (n node) config(t *testing.T, id string) []byte {
	t.Helper()
	raw, err := get[*config.MachineConfig](t, n, id).Provider().Bytes()
	require.NoError(t, err)
	return raw
}

func (n node) patched(t *testing.T, patch string, args ...any) []byte {
	t.Helper()
	raw, err := nodeconfig.Patch(n.config(t, config.ActiveID), fmt.Sprintf(patch, args...))
	require.NoError(t, err)
	return raw
}

func (n node) send(t *testing.T, raw []byte, mode machine.ApplyConfigurationRequest_Mode, dryRun bool) error {
	_, err := n.api.ApplyConfiguration(n.to(t), &machine.ApplyConfigurationRequest{Data: raw, Mode: mode, DryRun: dryRun})
	return err
}

// apply changes the running node, and returns a function that changes it back.
func (n node) apply(t *testing.T, patch string, args ...any) (undo func()) {
	t.Helper()
	before := n.config(t, config.ActiveID)
	require.NoError(t, n.send(t, n.patched(t, patch, args...), machine.ApplyConfigurationRequest_NO_REBOOT, false))
	return func() { assert.NoError(t, n.send(t, before, machine.ApplyConfigurationRequest_NO_REBOOT, false)) }
}
