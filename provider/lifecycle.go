package provider

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	presource "github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/cli/project"
	"github.com/hop-cluster/hop/internal/cli/stack"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/shape"
	"github.com/hop-cluster/hop/internal/talos/talosguard"
)

// call is one request of Pulumi's about one resource.
type call[I spec.Inputs] struct {
	name string
	// oldInputs and state are empty at adoption.
	inputs, oldInputs, state property.Map

	target spec.Target
	// recorded holds outputs that stay as they are, whatever the inputs say.
	recorded property.Map
	request  runner.Request
	log      log
}

func (r resource[I]) newCall(ctx context.Context, urn presource.URN, inputs, oldInputs, state property.Map) (*call[I], error) {
	name := urn.Name()
	target, targetErr := spec.NewTarget[I](userfile.ProjectDir(), inputs, oldInputs)
	previous, previousErr := shape.Decode[I](oldInputs)
	seen, stateErr := shape.Decode[Observed](state)
	if err := errors.Join(targetErr, previousErr, stateErr); err != nil {
		return nil, fmt.Errorf("the state of %s does not have the shape that hop %s wrote or reads: %w", name, Version, err)
	}
	if state.Len() > 0 {
		target.Previous = previous
	}
	request := target.Request(r.cluster.secrets)
	c := &call[I]{name: name, inputs: inputs, oldInputs: oldInputs, state: state, target: target, log: r.cluster.newLog(ctx, request.Mask)}
	request.ClusterID, request.Log, request.Cache = seen.ClusterID, c.log, &r.cluster.cache
	request.Requester = fmt.Sprintf("%s/%s/%s", urn.Project(), urn.Stack(), name)
	if request.Command = "pulumi up"; os.Getenv(stack.EventsVariable) != "" {
		request.Command, request.Watch = "hop up", c.log.event
	}
	if state.Len() > 0 {
		request.Edit = editOf(oldInputs, inputs)
	}
	if talos, ok := target.Inputs.(spec.TalosVersion); ok {
		c.recorded, request.Findings = recordedInstall(talos, state)
	}
	c.request = request
	return c, nil
}

func (c *call[I]) follow(conn *runner.Runner) {
	c.request.Follows = project.Follow(c.target.Common().Follows, c.target.Dir, conn.ClusterID)
}

// recordedInstall keeps the install version in state even when the input is taken away, or two updates could change it.
func recordedInstall(t spec.TalosVersion, state property.Map) (outputs property.Map, findings []guard.Finding) {
	const key = "installVersion"
	if first := state.Get(key); first.IsString() {
		return outputs.Set(key, first), talosguard.InstallVersion(spec.VersionOf(first.AsString()), spec.VersionOf(t.InstallVersion))
	}
	return outputs, nil
}

// editOf says how the stack's target has moved. A refresh moves the target in state too, and is no edit.
func editOf(oldInputs, inputs property.Map) session.Edit {
	if _, versioned := inputs.GetOk(targetKey); !versioned {
		return session.Edit{Made: diffInputs(oldInputs, inputs).HasChanges}
	}
	from, to := declaredTarget(oldInputs), inputs.Get(targetKey)
	if !from.IsString() || !to.IsString() {
		return session.Edit{}
	}
	return session.Edit{Made: from.AsString() != to.AsString(), From: spec.VersionOf(from.AsString())}
}

// Create adopts what runs, and makes a guarded hop if the target differs.
func (r resource[I]) Create(ctx context.Context, req p.CreateRequest) (p.CreateResponse, error) {
	c, err := r.newCall(ctx, req.Urn, req.Properties, property.Map{}, property.Map{})
	if err != nil {
		return p.CreateResponse{}, err
	}
	if req.DryRun {
		state, err := r.preview(ctx, c)
		return p.CreateResponse{Properties: state}, c.log.masked(err)
	}
	state, err := r.apply(ctx, c)
	err = c.log.masked(err)
	return p.CreateResponse{ID: c.target.ID(), Properties: state, PartialState: partial(state, err)}, err
}

// Update makes the hop, if there is one to make.
func (r resource[I]) Update(ctx context.Context, req p.UpdateRequest) (p.UpdateResponse, error) {
	c, err := r.newCall(ctx, req.Urn, req.Inputs, req.OldInputs, req.State)
	if err != nil {
		return p.UpdateResponse{}, err
	}
	step := r.apply
	if req.DryRun {
		step = r.preview
	}
	state, err := step(ctx, c)
	err = c.log.masked(err)
	return p.UpdateResponse{Properties: state, PartialState: partial(state, err)}, err
}

// Delete only forgets. Pulumi also calls it after a forced replacement, which is why that is harmless.
func (resource[I]) Delete(context.Context, p.DeleteRequest) error { return nil }

// partial has Pulumi save what a failed hop left behind. It keeps the old inputs, and calls Update next time.
func partial(state property.Map, err error) *p.InitializationFailed {
	if err == nil || state.Len() == 0 {
		return nil
	}
	return &p.InitializationFailed{Reasons: []string{err.Error()}}
}

func (r resource[I]) preview(ctx context.Context, c *call[I]) (property.Map, error) {
	if unknown := shape.Unknown(c.inputs); len(unknown) > 0 {
		c.log.Warn(fmt.Sprintf("No guard has judged this hop: the preview does not know %s yet. "+
			"The update will judge it before it changes anything.", strings.Join(unknown, ", ")))
		return unsettled(c.inputs.Delete(secretsKey, filesKey)).Set(clusterIDKey, property.New(property.Computed)), nil
	}
	conn, err := r.cluster.openFor(ctx, c.name)
	if err != nil {
		return property.Map{}, err
	}
	c.request.Planned = spec.VersionsOf(conn.Catalog, c.target.Common().Planned)
	c.follow(conn)
	outcome, err := conn.Preview(ctx, c.request)
	if err != nil {
		return property.Map{}, err
	}
	r.cluster.tellLeftovers(c.log, outcome)
	state, err := c.outputs(c.inputs, outcome)
	if len(outcome.Pending) > 0 {
		state = unsettled(state)
	}
	return state, err
}

// apply returns state with an error only when the cluster was changed before the hop failed.
func (r resource[I]) apply(ctx context.Context, c *call[I]) (property.Map, error) {
	conn, err := r.cluster.openFor(ctx, c.name)
	if err != nil {
		return property.Map{}, err
	}
	c.follow(conn)
	outcome, err := conn.Apply(ctx, c.request)
	if err == nil && outcome.Touched && c.request.Watch == nil {
		// The last status would stay in view while later resources run.
		c.log.Status(outcome.Component.Title() + " is done")
	}
	if err != nil && !outcome.Touched {
		return property.Map{}, err
	}
	r.cluster.tellLeftovers(c.log, outcome)
	inputs := c.inputs
	if err != nil && c.state.Len() > 0 {
		inputs = c.oldInputs
	}
	state, stateErr := c.outputs(inputs, outcome)
	return state, errors.Join(err, stateErr)
}
