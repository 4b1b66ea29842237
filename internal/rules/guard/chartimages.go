package guard

import (
	"fmt"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
)

// PinnedImage is an image that the values put in the place of the chart's own.
type PinnedImage struct {
	Workload, Image, Default string
	// Runs is true where the workload has this very image now, and RunsDigest where it has one with its digest.
	Runs, RunsDigest bool
}

// ImagesLeftBehind judges images that are older than the new chart's. One of the add-on itself blocks a hop that moves
// the add-on's version, since the hop would be reported done while the old version still runs. A sidecar only warns.
func ImagesLeftBehind(images []PinnedImage, from, to version.Version) (findings []Finding) {
	for _, image := range images {
		pinned, pinnedErr := imageref.Parse(image.Image[strings.LastIndex(image.Image, "=")+1:])
		usual, usualErr := imageref.Parse(image.Default[strings.LastIndex(image.Default, "=")+1:])
		ships, shipsErr := utilversion.ParseGeneric(usual.Tag)
		if pinnedErr != nil || usualErr != nil || shipsErr != nil {
			continue
		}
		moves := from != to && ships.String() == to.String()
		held, heldErr := utilversion.ParseGeneric(pinned.Tag)
		behind := heldErr == nil && held.LessThan(ships)
		// A digest wins over the tag, and a tag such as "stable" does not tell what it is.
		oldDigest := pinned.Digest != "" && pinned.Digest != usual.Digest && image.RunsDigest
		if !behind && (!moves || !oldDigest && (heldErr == nil || !image.Runs)) {
			continue
		}
		at := pinned.Tag
		if !behind && pinned.Digest != "" {
			at = "the digest that runs now"
		}
		finding := Finding{
			Guard: VersionSkew, Level: Warn, Subject: image.Workload,
			Seen: fmt.Sprintf("the values pin its image %s at %s, but the chart ships %s.", pinned.Repository, at, usual.Tag),
			Next: "Remove the image's tag or digest from the values, or move it along with the chart.",
		}
		if moves {
			finding.Level = Block
		}
		findings = append(findings, finding)
	}
	return findings
}
