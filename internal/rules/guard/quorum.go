package guard

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// EtcdHealthy refuses a hop on an etcd whose members are not the control planes, or that has raised an alarm.
func EtcdHealthy(etcd cluster.Etcd, controlPlanes []cluster.Node) []Finding {
	refuse := func(subject, seen, next string) Finding {
		return Finding{Guard: EtcdQuorum, Level: Refuse, Subject: subject, Seen: seen, Next: next}
	}
	if etcd.Unseen {
		return nil
	} else if etcd.Unreadable != "" {
		return []Finding{refuse("", fmt.Sprintf("No control plane could list etcd's members (%s).", etcd.Unreadable),
			"See `"+etcd.Commands.Status+"` on each control plane, and repair etcd first. If its quorum is lost for good, `hop restore` leads back to a backup.")}
	}
	var findings []Finding
	for _, node := range controlPlanes {
		if member, ok := etcd.On(node.Name); !etcd.External && (!ok || member.Learner) {
			findings = append(findings, refuse(node.Name, "It is a control plane, but no voting member of etcd.",
				"See `"+etcd.Commands.Members+"`, and let it join first."))
		}
	}
	for _, member := range etcd.Members {
		if !etcd.External && member.Node == "" {
			findings = append(findings, refuse(member.Hostname, "It is a member of etcd, but no control plane runs it.",
				fmt.Sprintf("Bring it back or, if it is gone for good, run `%s %x`.", etcd.Commands.RemoveMember, member.ID)))
		}
	}
	for _, alarm := range etcd.Alarms {
		findings = append(findings, refuse(alarm.Member, fmt.Sprintf("etcd has raised the alarm %s.", alarm.Kind),
			"Fix its cause, then run `"+etcd.Commands.DisarmAlarms+"`."))
	}
	return findings
}

// Quorum refuses the reboot of a control plane unless the other members hold a quorum without it.
// A lone control plane has none to keep, and passes with a warning.
func Quorum(etcd cluster.Etcd, node string) []Finding {
	if etcd.Unreadable != "" {
		return EtcdHealthy(etcd, nil)
	}
	voters, left := 0, 0
	var unhealthy []string
	for _, member := range etcd.Members {
		switch {
		case member.Learner:
			continue
		case member.Node == node:
		case member.Votes():
			left++
		default:
			unhealthy = append(unhealthy, fmt.Sprintf("%s (%s)", member.Hostname, member.Problem))
		}
		voters++
	}
	if _, isMember := etcd.On(node); voters == 1 && isMember {
		return []Finding{{Guard: Outage, Level: Warn, Subject: node, Seen: "It is the only control plane, so the Kubernetes API is unreachable while it restarts."}}
	}
	quorum := voters/2 + 1
	if left >= quorum {
		return nil
	}
	next := "Add a third control plane first."
	if len(unhealthy) > 0 {
		next = "Repair " + strings.Join(unhealthy, " and ") + " first."
	}
	return []Finding{{
		Guard: EtcdQuorum, Level: Refuse, Subject: node, Next: next,
		Seen: fmt.Sprintf("Rebooting it would leave etcd %d healthy of %d members, and quorum needs %d.", left, voters, quorum),
	}}
}

// LostQuorum is the error of a cluster in which no member of etcd has a leader. Each line says how one stands.
func LostQuorum(members []string, newestBackup string) Finding {
	return Finding{
		Guard: EtcdQuorum, Level: Refuse,
		Seen: "etcd has lost its quorum, so there is no Kubernetes API.\n  " + strings.Join(members, "\n  "),
		Next: "It returns by itself once more than half of the members run: start the nodes that are down, or let them finish booting.\n" +
			fmt.Sprintf("If they are gone for good, run `hop restore %s`.", cmp.Or(newestBackup, "BACKUP")),
	}
}
