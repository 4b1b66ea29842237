package nodeops

import (
	"fmt"
	"regexp"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// The commands below go into RECOVERY.md. Each waits for its reboot: `talosctl rollback` does not, and goes forward when run twice.

// ApplySavedConfig gives a node the config in the backup.
func ApplySavedConfig(node cluster.Node, reboot bool) []string {
	apply := func(mode string) string {
		return fmt.Sprintf("%s apply-config --mode %s --file %s", talosctl(node), mode, backup.ConfigFile(node.Name))
	}
	switch {
	case node.Config == nil:
		return nil
	case reboot:
		return []string{apply("staged"), talosctl(node) + " reboot"}
	}
	return []string{apply("no-reboot")}
}

// InstallSavedImage takes a node back to an installer, and then to the config in the backup.
func InstallSavedImage(node cluster.Node, installer string) []string {
	return append([]string{talosctl(node) + " upgrade --image " + word(installer)}, ApplySavedConfig(node, false)...)
}

func talosctl(node cluster.Node) string { return "talosctl -n " + word(node.Address) }

var unsafeInWord = regexp.MustCompile(`[^A-Za-z0-9./:@_-]`)

// word keeps what a node reports of itself from being more than one word to a shell.
func word(text string) string { return unsafeInWord.ReplaceAllString(text, "_") }
