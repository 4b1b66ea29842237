package chart

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"strings"

	helmchart "helm.sh/helm/v3/pkg/chart"

	"github.com/hop-cluster/hop/internal/rules/diff"
)

// Imitate has charts rendered as the Helm that made a release did: from 4.2 on, Helm drops the defaults that are null.
// No record names that version, so what runs is rendered both ways. running is nil where the record has the chart.
func (h *Helm) Imitate(r *Release, running *Chart) {
	base := r.Base()
	h.dropsNulls = applyMethod(base.record) != ""
	if running == nil && !h.dropsNulls {
		return
	}
	running = cmp.Or(running, &Chart{stored: base.stored.Chart})
	made, err := h.Objects(base.Manifest())
	if err != nil {
		return
	}
	distance := func(dropsNulls bool) (changes int) {
		trying := *h
		trying.dropsNulls = dropsNulls
		// A record lacks subcharts, so its chart may not render. That tells nothing.
		if rendering, err := trying.Render(r, running, base.Values); err == nil {
			for _, object := range diff.Compare(made, rendering.Objects) {
				changes += max(len(object.Changes), 1)
			}
			return changes
		}
		return math.MaxInt
	}
	if distance(!h.dropsNulls) < distance(h.dropsNulls) {
		h.dropsNulls = !h.dropsNulls
	}
}

// load gives a chart as the release's Helm would see it.
func (h *Helm) load(chart *Chart) (*helmchart.Chart, error) {
	loaded, err := chart.load()
	if err != nil {
		return nil, err
	}
	if build := h.owner().Build; build != "" {
		loaded.Metadata.Version, _, _ = strings.Cut(loaded.Metadata.Version, "+")
		loaded.Metadata.Version += "+" + build
	}
	h.adapt(loaded)
	return loaded, nil
}

func (h *Helm) adapt(chart *helmchart.Chart) {
	// A null among a subchart's values is there to remove that chart's default.
	subcharts := map[string]bool{}
	for _, listed := range chart.Metadata.Dependencies {
		subcharts[listed.Alias] = true
	}
	for _, subchart := range chart.Dependencies() {
		subcharts[subchart.Name()] = true
		h.adapt(subchart)
	}
	if h.dropsNulls {
		chart.Values = withoutNulls(chart.Values, subcharts)
	}
	for i, file := range chart.Templates {
		if bytes.Contains(file.Data, []byte("mustTo")) {
			chart.Templates[i] = &helmchart.File{Name: file.Name, Data: templateAction.ReplaceAllFunc(file.Data, inHelm3sWords)}
		}
	}
}

func withoutNulls(table map[string]any, spared map[string]bool) map[string]any {
	kept := map[string]any{}
	for key, value := range table {
		if below, isTable := value.(map[string]any); isTable && !spared[key] {
			kept[key] = withoutNulls(below, nil)
		} else if value != nil {
			kept[key] = value
		}
	}
	return kept
}

var (
	templateAction = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	// templateWord matches a quoted text, or a name with the dots and the dollar of a field or a variable.
	templateWord = regexp.MustCompile("\"(\\\\.|[^\"\\\\])*\"|`[^`]*`|[\\w.$]+")
	// helm3Functions differ from Helm 4's only on a value that cannot be encoded. Helm 3's engine takes no new function.
	helm3Functions = map[string]string{"mustToYaml": "toYaml", "mustToToml": "toToml"}
)

func inHelm3sWords(action []byte) []byte {
	return templateWord.ReplaceAllFunc(action, func(word []byte) []byte { return []byte(cmp.Or(helm3Functions[string(word)], string(word))) })
}
