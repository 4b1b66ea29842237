package provider

import (
	"cmp"
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/provider/internal/guard"
	"github.com/hop-cluster/hop/provider/internal/kube"
	"github.com/hop-cluster/hop/provider/internal/shape"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
)

// recorded finds the install version in state, where it stays even when the input is taken away. Pulumi shows no
// state to the Create of a forced replacement, so the cluster holds a copy.
func (t TalosVersion) recorded(ctx context.Context, session *upgrade.Session, state property.Map) (property.Map, []guard.Finding, error) {
	before, err := shape.Decode[TalosVersion](state)
	if err != nil {
		return property.Map{}, nil, err
	}
	recorded, wanted := versionOf(before.InstallVersion), versionOf(t.InstallVersion)
	if recorded.IsZero() {
		if recorded, err = session.Kube.InstallVersion(ctx); err != nil {
			return property.Map{}, nil, err
		}
	}
	findings := guard.InstallVersion(recorded, wanted)
	if len(findings) > 0 && before.InstallVersion == "" {
		findings[0].Next += "\nIf the cluster's record is a mistake, clear it: " + kube.ForgetInstallVersion
	}

	var outputs property.Map
	if first := cmp.Or(recorded, wanted); !first.IsZero() {
		outputs = outputs.Set("installVersion", property.New(first.Tag()))
	}
	return outputs, findings, nil
}

func (t TalosVersion) record(ctx context.Context, session *upgrade.Session) error {
	if t.InstallVersion == "" {
		return nil
	}
	recorded, err := session.Kube.InstallVersion(ctx)
	if err != nil || !recorded.IsZero() {
		return err
	}
	return session.Kube.RecordInstallVersion(ctx, versionOf(t.InstallVersion))
}
