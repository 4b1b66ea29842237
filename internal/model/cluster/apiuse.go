package cluster

import "k8s.io/apimachinery/pkg/runtime/schema"

// Evidence is how the use of an API came to light.
type Evidence string

// The kinds of evidence.
const (
	// WrittenWith is a live object whose managed fields or last applied configuration name the API.
	WrittenWith Evidence = "written"
	// InRelease is a Helm release whose stored manifest does.
	InRelease Evidence = "release"
	// InManifest is a bootstrap manifest that does.
	InManifest Evidence = "manifest"
	// Requested is an API server that has answered a request for it since it started.
	Requested Evidence = "requested"
	// Stored is objects that exist in no other API.
	Stored Evidence = "stored"
)

// APIUse is one sign that something still uses a kind in a given API version.
type APIUse struct {
	Kind     schema.GroupVersionKind
	Evidence Evidence
	// User is the object and its writer, the release, the manifest, the node, or the number of objects.
	User string
}

// APIAudit is the outcome of a search for the users of some APIs.
type APIAudit struct {
	Uses []APIUse
	// Unread says, by the thing that could not be searched, why.
	Unread map[string]string
	// Unasked says, by node, why its API server's own record of requests could not be read, when another's was.
	Unasked map[string]string
}
