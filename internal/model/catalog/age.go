package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// freshDays is about the time between two minors of Talos or Kubernetes.
const freshDays = 90

func (u Upstream) readOn(name cluster.Component) Day { return cmp.Or(u.Feeds[name], u.Read) }

// FreshAsOf is the day on which a component's patches were last known to be the newest. It is empty for one whose
// feed has never been read.
func (c *Catalog) FreshAsOf(name cluster.Component) Day {
	day := max(c.embeddedDates.Feeds[name], c.Upstream.Feeds[name])
	if len(c.Upstream.Feeds) == 0 && c.Upstream.Read != "" && (day != "" || len(c.Upstream.Newest[name]) > 0) {
		// An overlay from before the feeds had dates has one for all.
		return c.Upstream.Read
	}
	return day
}

// Stale is the warning about those of the components whose figures are over 90 days old, or empty.
func (c *Catalog) Stale(now time.Time, components ...cluster.Component) string {
	var titles []string
	oldest := 0
	for _, name := range c.Names() {
		day := c.FreshAsOf(name)
		if days := int(now.Sub(day.Time()).Hours() / 24); day != "" && days > freshDays && slices.Contains(components, name) {
			titles, oldest = append(titles, c.Title(name)), max(oldest, days)
		}
	}
	if len(titles) == 0 {
		return ""
	}
	return fmt.Sprintf("The catalog is %d days old for %s, so it may miss newer patches and withdrawn releases. Run `hop catalog update`.",
		oldest, strings.Join(titles, ", "))
}
