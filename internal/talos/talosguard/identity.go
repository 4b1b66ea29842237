package talosguard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

const adminRole = "os:admin"

// OnlyReads reports whether a certificate's roles let hop look at the nodes, and no more.
func OnlyReads(roles []string) bool {
	return !slices.Contains(roles, adminRole) && (slices.Contains(roles, "os:reader") || slices.Contains(roles, "os:operator"))
}

// TalosCertificate refuses a client certificate with which a hop could not be finished.
func TalosCertificate(source string, roles []string, expires, now time.Time) []guard.Finding {
	finding := guard.Finding{
		Guard: guard.Credentials, Level: guard.Refuse,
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
	return []guard.Finding{finding}
}

// InstallVersion refuses a change to the version that the disks were first imaged with.
func InstallVersion(recorded, wanted version.Version) []guard.Finding {
	if recorded.IsZero() || wanted.IsZero() || recorded == wanted {
		return nil
	}
	return []guard.Finding{{
		Guard: guard.Reinstall, Level: guard.Refuse, Subject: "installVersion",
		Seen: fmt.Sprintf("The disks were imaged with %s. Changing that to %s means imaging them again, which wipes them.", recorded.Tag(), wanted.Tag()),
		Next: fmt.Sprintf("Put it back with `pulumi config set talosInstallVersion %s`. To upgrade, change talosVersion.", recorded.Tag()),
	}}
}
