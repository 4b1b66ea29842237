package catalog

// Charts is what changes between the minors of a chart.
type Charts struct{}
