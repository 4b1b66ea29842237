package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/version"
)

// Etcd is the member list, joined with what each member says of itself.
type Etcd struct {
	// Unreadable says why no control plane gave the member list or the alarms.
	Unreadable string
	Members    []Member
	Alarms     []Alarm
	// External is true if etcd is no part of the control planes, though it may share their hosts.
	External bool
	// Unseen is true where hop has no way to it, and has not tried.
	Unseen   bool
	Commands EtcdCommands
}

// EtcdCommands are what an operator of this distribution runs to repair etcd. Findings quote them.
type EtcdCommands struct {
	Status, Members, DisarmAlarms string
	// RemoveMember is followed by the member's ID.
	RemoveMember string
}

// Member is one etcd member.
type Member struct {
	ID       uint64
	Hostname string
	// Node is the control plane that it runs on, or empty when it belongs to none.
	Node string
	// Address is where the driver reaches it.
	Address string
	// PeerURLs are given where a restore needs them.
	PeerURLs []string
	Learner  bool
	// Problem says why it does not count towards quorum. The fields below may then be empty.
	Problem        string
	Leader         bool
	Version        version.Version
	StorageVersion version.Line
	DBSize         int64
	DBSizeInUse    int64
	RaftIndex      uint64
	AppliedIndex   uint64
}

// Alarm is a NOSPACE or CORRUPT alarm.
type Alarm struct{ Member, Kind string }

// Votes reports whether the member can help to form a quorum now.
func (m Member) Votes() bool { return m.Problem == "" && !m.Learner }

// On finds the member that runs on a node.
func (e Etcd) On(node string) (Member, bool) {
	i := slices.IndexFunc(e.Members, func(m Member) bool { return m.Node == node })
	if i < 0 {
		return Member{}, false
	}
	return e.Members[i], true
}

// Member is zero for an ID that none has.
func (e Etcd) Member(id uint64) Member {
	for _, member := range e.Members {
		if member.ID == id {
			return member
		}
	}
	return Member{}
}

// Leader is the name of the node whose member leads, or empty.
func (e Etcd) Leader() string {
	for _, member := range e.Members {
		if member.Leader {
			return member.Node
		}
	}
	return ""
}

// Stores is the format of the member's data. One that reports none is of 3.5, which knows only its own.
func (m Member) Stores() version.Line { return cmp.Or(m.StorageVersion, m.Version.Line()) }

// Storage is the newest format that any member's data is in. It moves up once the last member has a new minor.
func (e Etcd) Storage() (newest version.Line) {
	for _, member := range e.Members {
		if newest.Less(member.Stores()) {
			newest = member.Stores()
		}
	}
	return newest
}

// Oldest is the lowest version that a member has reported.
func (e Etcd) Oldest() (oldest version.Version) {
	for _, member := range e.Members {
		oldest = version.Lowest(oldest, member.Version)
	}
	return oldest
}

// Runs reports whether some member is of a minor.
func (e Etcd) Runs(minor version.Line) bool {
	return slices.ContainsFunc(e.Members, func(m Member) bool { return m.Version.Line() == minor })
}

// UnhealthyMembers says what is wrong with the members that do not vote, or is empty.
func (e Etcd) UnhealthyMembers() string {
	var unhealthy []string
	for _, member := range e.Members {
		if !member.Votes() {
			unhealthy = append(unhealthy, fmt.Sprintf("%s is not (%s)", member.Hostname, cmp.Or(member.Problem, "it is a learner")))
		}
	}
	return cmp.Or(e.Unreadable, strings.Join(unhealthy, " and "))
}
