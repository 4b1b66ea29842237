package guard

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

const (
	// imageRoom holds an installer or a set of Kubernetes images, both packed and unpacked.
	imageRoom = 1 << 30
	// evictionShare is the tenth of the disk below which a kubelet starts to evict pods.
	evictionShare = 10
)

// DiskRoom blocks pulling images onto a node that has no room for them.
func DiskRoom(nodes []cluster.Node) []Finding {
	var findings []Finding
	for _, node := range nodes {
		need := imageRoom + node.Disk.Size/evictionShare
		usage := "du -xhd2 /var"
		if node.OS.Name == cluster.Talos.Title() {
			usage = "talosctl -n " + node.Address + " usage -H /var"
		}
		switch {
		case node.Unreachable != "":
		case node.Disk.Size == 0:
			findings = append(findings, Finding{Guard: Headroom, Level: Warn, Subject: node.Name, Seen: "The node did not say how much of /var is free."})
		case node.Disk.Available < need:
			findings = append(findings, Finding{
				Guard: Headroom, Level: Block, Subject: node.Name,
				Seen: fmt.Sprintf("/var has %s free. The new images need %s, to stay clear of the kubelet's eviction threshold.",
					humanize.IBytes(node.Disk.Available), humanize.IBytes(need)),
				Next: "Free some space; `" + usage + "` shows what takes it.",
			})
		}
	}
	return findings
}
