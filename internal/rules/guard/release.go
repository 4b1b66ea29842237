package guard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// ReleaseOwners refuses to change a release that another manager would change back, and says how to take it over.
func ReleaseOwners(release string, owners []cluster.Claim) []Finding {
	var findings []Finding
	for _, owner := range owners {
		finding := Finding{
			Guard: ForeignOwner, Level: Refuse, Subject: release,
			Seen: owner.String() + " manages it, and would undo the hop.",
		}
		const escort = "To have hop guard the upgrade that Git makes, set appliedBy: owner (ciliumAppliedBy for Cilium).\nOr hand it over: "
		const adopt = "adopt the running objects with `helm upgrade --install --take-ownership`, at the version and values that run now."
		switch owner.Manager {
		case cluster.FluxRelease:
			finding.Next = escort + "set spec.suspend on the HelmRelease and only then delete it.\nFlux uninstalls a release that is not suspended."
		case cluster.FluxKustomization:
			finding.Next = escort + "turn the Kustomization's prune off, take the objects out of Git, remove their\nkustomize.toolkit.fluxcd.io labels, and " + adopt
		case cluster.ArgoApplication:
			finding.Next = escort + fmt.Sprintf("run `argocd app delete %s --cascade=false`, and\n%s", owner.Name, adopt)
		case cluster.InlineManifest:
			finding.Next = "Hand it over: " + adopt + "\nThen take the manifest out of every control plane's machine config, and its objects out of ConfigMap\n" +
				"kube-system/talos-bootstrap-manifests-inventory, or `talosctl upgrade-k8s` prunes them."
		}
		findings = append(findings, finding)
	}
	return findings
}

// OwnerRollsBack warns of a HelmRelease that would take a failed upgrade back where the add-on cannot follow.
func OwnerRollsBack(owner cluster.Claim, title string) Finding {
	return Finding{
		Guard: Downgrade, Level: Warn, Subject: owner.String(),
		Seen: fmt.Sprintf("it rolls a failed upgrade back, and %s cannot go back.", title),
		Next: "Before the hop, set spec.upgrade.remediation.retries to 0, and leave remediateLastFailure off.",
	}
}

// ReleaseMoved is the refusal for a HelmRelease that would name its release, or place it, differently.
func ReleaseMoved(owner cluster.Claim, release string) Finding {
	return Finding{
		Guard: Reinstall, Level: Refuse, Subject: owner.String(),
		Seen: fmt.Sprintf("Flux would uninstall release %s, and install another.", release),
		Next: "Leave releaseName, targetNamespace and storageNamespace as they are.",
	}
}

// InlineCilium turns the version findings of a Cilium hop into those of the manifest sync that would make it.
func InlineCilium(from, to version.Version, versions []Finding) []Finding {
	const subject, otherwise = "inline Cilium", "set bootstrapManifests to skip, which leaves Cilium as it runs."
	for i := range versions {
		finding := &versions[i]
		if finding.Subject = cmp.Or(finding.Subject, subject); finding.Level != Warn {
			finding.Next = "Put a version that passes into the inline manifest. Or " + otherwise
		}
	}
	return append(versions, Finding{
		Guard: ReleaseNote, Level: Warn, Subject: subject,
		Seen: fmt.Sprintf("syncing the bootstrap manifests moves Cilium from %s to %s, with no pre-flight and no rollback.", from, to),
		Next: "To move it in a hop of its own, " + otherwise,
	})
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
			finding.Next = remedy(rejection)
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

// remedy never advises deleting what takes data with it.
func remedy(rejection cluster.Rejection) string {
	const values = "Change the values so that it passes."
	switch kind, _, _ := strings.Cut(rejection.Object, " "); {
	case strings.Contains(rejection.Detail, "status.storedVersions"):
		return "Write each of its objects again, so that it is stored in a version that stays, and take the old version out of\n" +
			"the CRD's status.storedVersions. Never delete the CRD: all its objects would go with it."
	case kind == "StatefulSet":
		return values + " Where a field cannot change, delete it first with --cascade=orphan, which keeps its pods and volumes."
	case slices.Contains([]string{"DaemonSet", "Deployment", "Job", "Service", "RoleBinding", "ClusterRoleBinding", "StorageClass"}, kind):
		return values + " Where a field cannot change, delete the object first, if it can be spared."
	}
	return values + " Never delete it to get past this, unless you know that no data goes with it."
}
