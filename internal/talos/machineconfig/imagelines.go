package machineconfig

import (
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
)

// ImageLines collects the images that a hop leaves in the nodes' configs, for whoever keeps a rendered copy of those.
type ImageLines struct{ lines []imageLine }

type imageLine struct {
	field, image string
	nodes        []string
}

// Add notes that a node has an image in a field.
func (l *ImageLines) Add(node, field, image string) {
	i := slices.IndexFunc(l.lines, func(line imageLine) bool { return line.field == field && line.image == image })
	if i < 0 {
		i, l.lines = len(l.lines), append(l.lines, imageLine{field: field, image: image})
	}
	l.lines[i].nodes = append(l.lines[i].nodes, node)
}

// Advice lists the lines after what an old copy would do. It is empty where there are none.
func (l *ImageLines) Advice(otherwise string) string {
	if len(l.lines) == 0 {
		return ""
	}
	text := []string{"Rendered machine configs must now have these lines, or " + otherwise + ":"}
	for _, line := range l.lines {
		text = append(text, "  "+line.field+": "+showText(line.image)+"  # "+spelling.Some(line.nodes, 5, ", "))
	}
	return strings.Join(text, "\n")
}
