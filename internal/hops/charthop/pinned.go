package charthop

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/rules/diff"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

var pinningKey = regexp.MustCompile(`(?i)(tag|digest|image|version)$|^(sha|sha256|override|tagOverride)$`)

// pinnedImages finds the images that the values hold, by rendering the chart without the values that could.
func (p *rollout) pinnedImages() (pinned []guard.PinnedImage) {
	values := p.values
	for _, key := range p.values.Leaves() {
		if pinningKey.MatchString(key[len(key)-1]) {
			values = values.Without(key)
		}
	}
	if values.Equal(p.values) {
		return nil
	}
	unpinned, err := p.render(values)
	if err != nil {
		// A chart that demands its image has none of its own to stay behind.
		return nil
	}
	for _, id := range p.workloads(p.rendering.Objects) {
		usual, live := containerTexts(unpinned.Objects, id), containerTexts(p.trial.Live, id)
		given := containerTexts(p.rendering.Objects, id)
		for i, image := range given[:min(len(given), len(usual))] {
			_, digest, _ := strings.Cut(image, "@")
			one := guard.PinnedImage{
				Workload: id.String(), Image: image, Default: usual[i], Runs: slices.Contains(live, image),
				RunsDigest: slices.ContainsFunc(live, func(text string) bool { return strings.HasSuffix(text, "@"+digest) }),
			}
			if image != usual[i] && !slices.Contains(pinned, one) {
				pinned = append(pinned, one)
			}
		}
	}
	return pinned
}

// containerTexts lists all that may name an image. Operators are told those of their operands in flags and variables.
func containerTexts(objects diff.Objects, id diff.ID) (texts []string) {
	pod := chart.PodSpec(objects[id])
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		texts = slices.Concat(texts, []string{container.Image}, container.Command, container.Args)
		for _, variable := range container.Env {
			texts = append(texts, variable.Value)
		}
	}
	return texts
}
