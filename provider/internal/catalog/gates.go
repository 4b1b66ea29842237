package catalog

// Gates is the health gates of add-ons.
type Gates struct{}
