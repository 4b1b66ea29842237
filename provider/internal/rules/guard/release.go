package guard

import (
	"fmt"
	"strings"
	"time"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
)

// ReleaseOwners refuses to change a release that another manager would change back, and says how to take it over.
func ReleaseOwners(release string, owners []cluster.Claim) []Finding {
	var findings []Finding
	for _, owner := range owners {
		finding := Finding{
			Guard: ForeignOwner, Level: Refuse, Subject: release,
			Seen: owner.String() + " manages it, and would undo the hop.",
		}
		const adopt = "adopt the running objects with `helm upgrade --install --take-ownership`, at the version and values that run now."
		switch owner.Manager {
		case cluster.FluxRelease:
			finding.Next = "Upgrade it in git, or hand it over: set spec.suspend on the HelmRelease and only then delete it.\nFlux uninstalls a release that is not suspended."
		case cluster.FluxKustomization:
			finding.Next = "Upgrade it in git, or hand it over: turn the Kustomization's prune off, take the objects out of git, remove their\nkustomize.toolkit.fluxcd.io labels, and " + adopt
		case cluster.ArgoApplication:
			finding.Next = fmt.Sprintf("Upgrade it in git, or hand it over: run `argocd app delete %s --cascade=false`, and\n%s", owner.Name, adopt)
		case cluster.InlineManifest:
			finding.Next = "Hand it over: " + adopt + "\nThen take the manifest out of every control plane's machine config, and its objects out of ConfigMap\n" +
				"kube-system/talos-bootstrap-manifests-inventory, or `talosctl upgrade-k8s` prunes them."
		}
		findings = append(findings, finding)
	}
	return findings
}

// ReleaseBusy is the refusal for a release on which somebody else has begun an operation.
func ReleaseBusy(name, namespace string, revision int, status string, since time.Time) Finding {
	return Finding{
		Guard: Locked, Level: Refuse, Subject: namespace + "/" + name,
		Seen: fmt.Sprintf("revision %d has been %s since %s, and hop did not write it.", revision, status, since.UTC().Format(time.RFC3339)),
		Next: fmt.Sprintf("Let that operation end. If nothing runs it any more, undo it with `helm rollback %s -n %s`.", name, namespace),
	}
}

// PreflightTaken is the refusal for a pre-flight release of somebody else's, whose objects hop's own would collide with.
func PreflightTaken(name, namespace string) Finding {
	return Finding{
		Guard: ForeignOwner, Level: Refuse, Subject: namespace + "/" + name,
		Seen: "this pre-flight release is not hop's, and hop's own needs the same object names.",
		Next: fmt.Sprintf("When you are done with it, run `helm uninstall %s -n %s`.", name, namespace),
	}
}

// Rejections judges the objects that failed their dry run. kindsMayCome is true in a preview that has other add-ons
// before this one, since those may bring a kind that is missing now.
func Rejections(rejections []cluster.Rejection, kindsMayCome bool) []Finding {
	var findings []Finding
	for _, rejection := range rejections {
		finding := Finding{Guard: ImmutableField, Level: Refuse, Subject: rejection.Object}
		switch rejection.Cause {
		case cluster.Invalid:
			finding.Seen = fmt.Sprintf("the API server would reject it: %s.", strings.TrimSuffix(rejection.Detail, "."))
			finding.Next = "Change the values so that it passes. Where a field cannot change, delete the object first, if it can be spared."
		case cluster.Unserved:
			finding.Seen = fmt.Sprintf("the cluster does not serve this kind in %s.", rejection.Detail)
			finding.Next = "Install its CRD first, or turn the object off in the values."
			if kindsMayCome {
				finding.Level, finding.Next = Warn, "The update is refused unless an add-on before this one brings it."
			}
		case cluster.Taken:
			finding.Guard, finding.Seen = ForeignOwner, "the chart would create it, but it exists outside the release."
			if rejection.Detail != "" {
				finding.Seen = fmt.Sprintf("the chart would create it, but it is marked as part of release %s.", rejection.Detail)
			}
			finding.Next = "Turn it off in the values, or hand it over: label it app.kubernetes.io/managed-by=Helm, and annotate it\n" +
				"with this release's meta.helm.sh/release-name and meta.helm.sh/release-namespace."
		case cluster.Untested:
			finding.Level, finding.Seen = Warn, fmt.Sprintf("the API server could not try it out: %s.", rejection.Detail)
			finding.Next = "The hop fails if the real write does."
		}
		findings = append(findings, finding)
	}
	return findings
}
