package diff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/imageref"
)

// digestShown is how much of a digest is printed, "sha256:" included.
const digestShown = 19

// Review is a change to a release, laid out with what matters most on top.
type Review struct {
	Diff Diff
	// From and To are the chart's versions.
	From, To string
	// Objects is how many the release will have.
	Objects int
	// Config is the ConfigMap whose keys get a section of their own, if any does.
	Config ID
	// Restarts says, a line each, what happens to running pods.
	Restarts []string
	// Edits are changes made by hand, as the hop would undo them.
	Edits Diff
	// Generated is what differs between two renderings of one chart. It is named, and not shown.
	Generated Diff
}

// Review writes totals, images, config keys, restarts and hand edits, and then every other change by object.
func (p Printer) Review(r Review) string {
	labels := 0
	rest := r.Diff.Keep(func(id ID, c Change) bool {
		if r.repeatsVersion(c) {
			labels++
			return false
		}
		return r.Diff.Find(id).Op != Modify || !c.isImage() && (id != r.Config || !c.isKey())
	})
	lines := []string{r.totals()}
	section := func(title string, body []string) {
		if len(body) > 0 {
			lines = append(append(lines, title), indented(slices.Clone(body))...)
		}
	}
	section("Images", p.images(r.Diff))
	section(r.Config.Name, p.Keys(r.Diff.Find(r.Config)))
	section("Restarts", r.Restarts)
	section("Changed by hand, and undone by this hop", p.Objects(r.Edits))
	section("Other changes", p.Objects(rest))

	if labels > 0 {
		lines = append(lines, fmt.Sprintf("Labels that only repeat the version: %d", labels))
	}
	var generated []string
	for _, object := range r.Generated {
		if object.Op == Modify {
			generated = append(generated, p.Name(object.ID))
		}
	}
	if len(generated) > 0 {
		lines = append(lines, "Generated anew on every upgrade: values in "+strings.Join(generated, ", "))
	}
	return strings.Join(lines, "\n")
}

func (r Review) totals() string {
	count := map[Op]int{}
	for _, object := range r.Diff {
		count[object.Op]++
	}
	return fmt.Sprintf("Objects: %d changed, %d added, %d removed, %d unchanged",
		count[Modify], count[Add], count[Remove], r.Objects-count[Modify]-count[Add])
}

// repeatsVersion is true of a label in which only the chart's or the app's version changes. A selector is no label.
func (r Review) repeatsVersion(c Change) bool {
	before, _ := c.before.(string)
	n := len(c.Path)
	if c.Op != Modify || n < 3 || c.Path[n-3] != "metadata" || c.Path[n-2] != "labels" {
		return false
	}
	return c.Path[n-1] == "app.kubernetes.io/version" || c.after == strings.Replace(before, r.From, r.To, 1)
}

func (c Change) isKey() bool { return len(c.Path) > 1 && c.Path.Under("data") }

// Keys writes the changes to a ConfigMap's data.
func (p Printer) Keys(config Object) []string {
	var lines []string
	for _, change := range config.Changes {
		if config.Op == Modify && change.isKey() {
			lines = append(lines, p.change(config.ID, change, 1)...)
		}
	}
	return lines
}

func (c Change) isImage() bool {
	n := len(c.Path)
	return c.Op == Modify && c.isText() && n > 3 && c.Path[n-1] == "image" &&
		(c.Path[n-3] == "containers" || c.Path[n-3] == "initContainers")
}

// images has a line for each change of image, and one below it for each object whose containers take it.
func (p Printer) images(diff Diff) []string {
	var (
		order []string
		users = map[string][]string{}
	)
	for _, object := range diff {
		containers := map[string][]string{}
		for _, change := range object.Changes {
			if !change.isImage() {
				continue
			}
			text := p.image(object.ID, change)
			if !slices.Contains(order, text) {
				order = append(order, text)
			}
			containers[text] = append(containers[text], strings.Trim(change.Path[len(change.Path)-2], "[]"))
		}
		for text, names := range containers {
			users[text] = append(users[text], fmt.Sprintf("  in %s: %s", p.Name(object.ID), p.Mask.Text(strings.Join(names, ", "))))
		}
	}
	var lines []string
	for _, text := range order {
		lines = append(append(lines, text), users[text]...)
	}
	return lines
}

func (p Printer) image(id ID, c Change) string {
	before, errBefore := imageref.Parse(p.Mask.Text(fmt.Sprint(c.before)))
	after, errAfter := imageref.Parse(p.Mask.Text(fmt.Sprint(c.after)))
	if errBefore != nil || errAfter != nil || p.withholds(id, c.Path) {
		return p.value(id, c.Path, c.before) + " -> " + p.value(id, c.Path, c.after)
	}
	for _, ref := range []*imageref.Ref{&before, &after} {
		ref.Digest = ref.Digest[:min(len(ref.Digest), digestShown)]
	}
	if before.Repository == after.Repository {
		after.Repository = ""
	}
	return before.String() + " -> " + strings.TrimPrefix(after.String(), ":")
}
