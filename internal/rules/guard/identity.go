package guard

import "fmt"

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
