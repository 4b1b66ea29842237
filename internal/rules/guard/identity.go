package guard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/model/version"
)

const adminRole = "os:admin"

// TalosCertificate refuses a client certificate with which a hop could not be finished.
func TalosCertificate(source string, roles []string, expires, now time.Time) []Finding {
	finding := Finding{
		Guard: Credentials, Level: Refuse,
		Next: "Make a new one with `talosctl config new --roles " + adminRole + "`, or from the cluster's secrets with `talosctl gen config`.",
	}
	switch {
	case now.After(expires):
		finding.Seen = fmt.Sprintf("The client certificate of %s expired at %s.", source, expires.UTC().Format(time.RFC3339))
	case !slices.Contains(roles, adminRole):
		finding.Seen = fmt.Sprintf("The client certificate of %s has the roles [%s]. Reading a machine config and upgrading need %s.",
			source, strings.Join(roles, ", "), adminRole)
	default:
		return nil
	}
	return []Finding{finding}
}

// SameCluster refuses to go on when the credentials reach another cluster than the state or the pinned ID names.
func SameCluster(reached, inState, pinned string) []Finding {
	finding := Finding{Guard: WrongCluster, Level: Refuse}
	switch {
	case pinned != "" && pinned != reached:
		finding.Seen = fmt.Sprintf("The credentials reach cluster %s, but hop:clusterId allows only %s.", reached, pinned)
		finding.Next = "Point hop:talosconfig and hop:talosContext at that cluster."
	case inState != "" && inState != reached:
		finding.Seen = fmt.Sprintf("The credentials reach cluster %s, but this stack adopted cluster %s.", reached, inState)
		finding.Next = "Point hop:talosconfig and hop:talosContext at that cluster. If it was rebuilt on purpose, adopt the new one in a new stack."
	default:
		return nil
	}
	return []Finding{finding}
}

// InstallVersion refuses a change to the version that the disks were first imaged with.
func InstallVersion(recorded, wanted version.Version) []Finding {
	if recorded.IsZero() || wanted.IsZero() || recorded == wanted {
		return nil
	}
	return []Finding{{
		Guard: Reinstall, Level: Refuse, Subject: "installVersion",
		Seen: fmt.Sprintf("The disks were imaged with %s. Changing that to %s means imaging them again, which wipes them.", recorded.Tag(), wanted.Tag()),
		Next: fmt.Sprintf("Put it back with `pulumi config set talosInstallVersion %s`. To upgrade, change talosVersion.", recorded.Tag()),
	}}
}
