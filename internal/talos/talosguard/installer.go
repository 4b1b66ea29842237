package talosguard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/installer"
)

// Installer judges the image that is about to be written to a node.
func Installer(node cluster.Node, image installer.Image) []guard.Finding {
	if node.Talos.InContainer() {
		return []guard.Finding{{
			Guard: guard.InstallerMismatch, Level: guard.Refuse, Subject: node.Name,
			Seen: "It runs in a container, where Talos cannot upgrade itself.",
			Next: "Make the container anew from the new image, or leave it out with rollout.skip.",
		}}
	}
	return slices.Concat(installerVariant(node, image), uncarried(node, image), overlayLoss(node, image), extensionLoss(node, image), argumentLoss(node, image))
}

func uncarried(node cluster.Node, image installer.Image) (findings []guard.Finding) {
	add := func(level guard.Level, seen, next string) {
		findings = append(findings, guard.Finding{Guard: guard.InstallerMismatch, Level: level, Subject: node.Name, Seen: seen, Next: next})
	}
	left := image.Uncarried()
	if left.Repository != "" {
		add(guard.Block, fmt.Sprintf("Its config names the installer %s, which has no place for a schematic, so it would get %s.", left.Repository, image.Short()),
			"Set installerRepository to say where its installer comes from.")
	}
	if left.Flavour != "" {
		add(guard.Block, fmt.Sprintf("Its config names an installer with the tag %s, and %s would not have what that tag adds.", left.Flavour, image.Short()),
			"Publish that build under the plain tag, and set installerRepository to its repository.")
	}
	if left.Digest {
		add(guard.Warn, fmt.Sprintf("Its config pins the installer by digest. %s goes by its tag alone, and replaces that pin.", image.Short()), "")
	}
	return findings
}

// overlayLoss blocks an image without the firmware of the node's board.
func overlayLoss(node cluster.Node, image installer.Image) []guard.Finding {
	change, has, gets := image.ChangeOn(node.Machine), installer.Running(node.Machine).Overlay, image.Schematic.Overlay
	mayBeBoard := node.Talos.Schematic != "" && node.Talos.SchematicYAML == "" && node.Talos.Platform == "metal" && node.Object.Status.NodeInfo.Architecture == "arm64"
	finding := guard.Finding{Guard: guard.InstallerMismatch, Level: guard.Block, Subject: node.Name, Next: "Give it a schematic with its board's overlay, as YAML."}
	switch {
	case change.Same:
		return nil
	case has != "" && change.Unknown:
		finding.Seen = fmt.Sprintf("It boots with the overlay %s, and hop cannot tell whether %s has that.", has, image.Short())
	case has != gets && !change.Unknown && (has != "" || node.Talos.SchematicYAML != ""):
		finding.Seen = fmt.Sprintf("It boots with overlay %s, and %s has %s. A board does not start without its own.",
			cmp.Or(has, "none"), image.Short(), cmp.Or(gets, "none"))
	case mayBeBoard && gets == "":
		finding.Seen = fmt.Sprintf("It may be a board, and its image does not say which overlay it has. %s is not known to have any.", image.Short())
	default:
		return nil
	}
	return []guard.Finding{finding}
}

func argumentLoss(node cluster.Node, image installer.Image) []guard.Finding {
	lost := image.ChangeOn(node.Machine).LostArgs
	if len(lost) == 0 {
		return nil
	}
	return []guard.Finding{{
		Guard: guard.ExtensionLoss, Level: guard.Warn, Subject: node.Name,
		Seen: fmt.Sprintf("Its schematic has kernel arguments that %s lacks or changes: %s.", image.Short(), strings.Join(lost, ", ")),
		Next: "If it needs them, add them to the new schematic's extraKernelArgs.",
	}}
}

func installerVariant(node cluster.Node, image installer.Image) []guard.Finding {
	finding := guard.Finding{
		Guard: guard.InstallerMismatch, Level: guard.Refuse, Subject: node.Name,
		Next: "Set installerRepository to the factory's root alone, so that hop picks the variant, or give this node its own in nodeOverrides.",
	}
	// Of an image that someone built for themselves, the name tells nothing.
	builtBySidero := image.Factory != "" || image.Schematic.Known
	switch {
	case image.Platform != "" && !strings.EqualFold(image.Platform, node.Talos.Platform):
		finding.Seen = fmt.Sprintf("It runs on %s, but %s is the installer for %s.", node.Talos.Platform, image.Short(), image.Platform)
	case builtBySidero && node.Talos.SecureBoot && !image.SecureBoot:
		finding.Seen = fmt.Sprintf("It boots with Secure Boot, and would not start the unsigned %s.", image.Short())
	case image.SecureBoot && !node.Talos.SecureBoot:
		finding.Seen = fmt.Sprintf("It boots without Secure Boot, but %s is a Secure Boot installer.", image.Short())
	case image.SecureBoot && node.Talos.Schematic == "":
		finding.Seen = fmt.Sprintf("It boots with Secure Boot from an image that no factory made, so its keys would not start %s.", image.Short())
		finding.Next = "Set installerRepository to the installer that you sign yourself."
	default:
		return nil
	}
	return []guard.Finding{finding}
}

func extensionLoss(node cluster.Node, image installer.Image) []guard.Finding {
	finding := guard.Finding{Guard: guard.ExtensionLoss, Level: guard.Block, Subject: node.Name}
	switch change := image.ChangeOn(node.Machine); {
	case len(change.Lost) > 0:
		finding.Seen = fmt.Sprintf("It runs %s, which %s lacks.", strings.Join(change.Lost, ", "), image.Short())
		finding.Next = "Add what it needs to the schematic."
	case change.Unknown && len(node.Talos.Extensions) > 0:
		finding.Seen = fmt.Sprintf("It runs %s, and hop cannot tell whether %s has that.", strings.Join(node.Talos.ExtensionNames(), ", "), image.Short())
		finding.Next = "Give the schematic as YAML, which hop can read without asking a factory."
	default:
		return nil
	}
	return []guard.Finding{finding}
}
