package catalog

// Removals is what Kubernetes releases remove.
type Removals struct{}
