package guard

import (
	"fmt"
	"strings"

	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/rules/installer"
)

// Installer judges the image that is about to be written to a node.
func Installer(node cluster.Node, image installer.Image) []Finding {
	if node.InContainer() {
		return []Finding{{
			Guard: InstallerMismatch, Level: Refuse, Subject: node.Name,
			Seen: "It runs in a container, where Talos cannot upgrade itself.",
			Next: "Make the container anew from the new image, or leave it out with rollout.skip.",
		}}
	}
	return append(installerVariant(node, image), extensionLoss(node, image)...)
}

func installerVariant(node cluster.Node, image installer.Image) []Finding {
	finding := Finding{
		Guard: InstallerMismatch, Level: Refuse, Subject: node.Name,
		Next: "Set installerRepository to the factory's root alone, so that hop picks the variant, or give this node its own in nodeOverrides.",
	}
	// Of an image that someone built for themselves, the name tells nothing.
	builtBySidero := image.Factory != "" || image.Schematic.Known
	switch {
	case image.Platform != "" && !strings.EqualFold(image.Platform, node.Platform):
		finding.Seen = fmt.Sprintf("It runs on %s, but %s is the installer for %s.", node.Platform, image.Short(), image.Platform)
	case builtBySidero && node.SecureBoot && !image.SecureBoot:
		finding.Seen = fmt.Sprintf("It boots with Secure Boot, and would not start the unsigned %s.", image.Short())
	case image.SecureBoot && !node.SecureBoot:
		finding.Seen = fmt.Sprintf("It boots without Secure Boot, but %s is a Secure Boot installer.", image.Short())
	case image.SecureBoot && node.Schematic == "":
		finding.Seen = fmt.Sprintf("It boots with Secure Boot from an image that no factory made, so its keys would not start %s.", image.Short())
		finding.Next = "Set installerRepository to the installer that you sign yourself."
	default:
		return nil
	}
	return []Finding{finding}
}

func extensionLoss(node cluster.Node, image installer.Image) []Finding {
	finding := Finding{Guard: ExtensionLoss, Level: Block, Subject: node.Name}
	switch change := image.ChangeOn(node.Machine); {
	case len(change.Lost) > 0:
		finding.Seen = fmt.Sprintf("It runs %s, which %s lacks.", strings.Join(change.Lost, ", "), image.Short())
		finding.Next = "Add what it needs to the schematic."
	case change.Unknown && len(node.Extensions) > 0:
		finding.Seen = fmt.Sprintf("It runs %s, and hop cannot tell whether %s has that.", strings.Join(node.ExtensionNames(), ", "), image.Short())
		finding.Next = "Give the schematic as YAML, which hop can read without asking a factory."
	default:
		return nil
	}
	return []Finding{finding}
}
