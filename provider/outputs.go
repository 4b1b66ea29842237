package provider

import (
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/shape"
)

// The properties that the lifecycle knows by name.
const (
	targetKey    = "targetVersion"
	plannedKey   = "planned"
	filesKey     = spec.FilesKey
	secretsKey   = spec.SecretsKey
	currentKey   = "currentVersion"
	nodesKey     = "nodes"
	clusterIDKey = "clusterId"
	lastHopKey   = "lastHop"
	trialKey     = "trial"
	emulatedKey  = "emulatedVersion"
)

// Observed holds the outputs that every resource has besides its inputs.
type Observed struct {
	CurrentVersion string            `pulumi:"currentVersion"`
	Nodes          map[string]string `pulumi:"nodes"`
	ClusterID      string            `pulumi:"clusterId"`
	LastHop        *LastHop          `pulumi:"lastHop,optional"`
	Emulated       *string           `pulumi:"emulatedVersion,optional"`
}

// Annotate describes the outputs.
func (o *Observed) Annotate(a infer.Annotator) {
	a.Describe(&o.CurrentVersion, "The lowest version that was seen running.")
	a.Describe(&o.Nodes, "What each node was seen to run, by its name.")
	a.Describe(&o.ClusterID, "The cluster that was adopted: the UID of its `kube-system` namespace.")
	a.Describe(&o.LastHop, "The component's latest hop, if it has made one.")
	a.Describe(&o.Emulated, "The minor that the control plane behaves as, such as `1.35`. Empty unless a trial is open.")
}

// LastHop is a component's latest hop.
type LastHop struct {
	From   string `pulumi:"from"`
	To     string `pulumi:"to"`
	Result Result `pulumi:"result"`
	Backup string `pulumi:"backup"`
}

// Annotate describes a hop.
func (h *LastHop) Annotate(a infer.Annotator) {
	a.Describe(h, "A component's latest hop, as the cluster's progress record tells it.")
	a.Describe(&h.From, "The version that it started from, or a digest for a machine config.")
	a.Describe(&h.To, "Its target, in the same form.")
	a.Describe(&h.Result, "How far it came.")
	a.Describe(&h.Backup, "The folder of its first backup, on the machine that made it. Empty if it stopped before that.")
}

func lastHop(record cluster.Record) *LastHop {
	if record.Phase == "" {
		return nil
	}
	return &LastHop{From: record.From, To: record.To, Result: Result(record.Phase), Backup: record.Backup}
}

// Result is how far a hop came.
type Result string

// Values lists the results.
func (Result) Values() []infer.EnumValue[Result] {
	return []infer.EnumValue[Result]{
		spec.Choice(Result(cluster.PhasePending), "It has changed nothing yet."),
		spec.Choice(Result(cluster.PhaseRunning), "It is under way, or its run was killed. The next update resumes it."),
		spec.Choice(Result(cluster.PhaseCompleted), "The target was seen running, and the gates passed."),
		spec.Choice(Result(cluster.PhaseFailed), "It stopped. The next update resumes it."),
	}
}

// outputs are the inputs again, with their secret marks, and what was observed.
func (c *call[I]) outputs(inputs property.Map, outcome runner.Outcome) (property.Map, error) {
	seen := Observed{
		CurrentVersion: outcome.Component.Spell(outcome.Current), Nodes: outcome.Nodes,
		ClusterID: outcome.ClusterID, LastHop: lastHop(outcome.Last),
	}
	// A preview shows an output that is missing as unknown, each time.
	if _, asked := inputs.GetOk(trialKey); asked || outcome.Emulated != "" {
		seen.Emulated = &outcome.Emulated
	}
	if seen.Nodes == nil {
		seen.Nodes = map[string]string{}
	}
	observed, err := shape.Encode(seen)
	return overlay(overlay(inputs, c.recorded), forInputs(inputs, observed)).Delete(secretsKey, filesKey, declaredKey), err
}

// unsettled marks as unknown the outputs that the hop being previewed will change.
func unsettled(outputs property.Map) property.Map {
	unknown := property.New(property.Computed)
	changing := property.NewMap(map[string]property.Value{currentKey: unknown, nodesKey: unknown, lastHopKey: unknown})
	if _, told := outputs.GetOk(emulatedKey); told {
		changing = changing.Set(emulatedKey, unknown)
	}
	return overlay(outputs, forInputs(outputs, changing))
}

// forInputs leaves out the current version where there is no target.
func forInputs(inputs, observed property.Map) property.Map {
	if _, versioned := inputs.GetOk(targetKey); !versioned {
		return observed.Delete(currentKey)
	}
	return observed
}

func overlay(base, over property.Map) property.Map {
	for key, v := range over.All {
		base = base.Set(key, v)
	}
	return base
}
