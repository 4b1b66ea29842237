package talos

import (
	"errors"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/meta"

	"github.com/hop-cluster/hop/tests/lab/talos/factory"
)

// entryLabels are GRUB's names for the two boot entries.
const entryLabels = "AB"

// disk is what survives a reboot.
type disk struct {
	entries [2]*factory.Installer
	// chosen is the default boot entry.
	chosen int
	// untried is true from an install until the next boot.
	untried bool
	meta    map[uint8]string
	config  []byte
	images  imageStore
	wiped   bool
	// etcdMoved says that etcd's folder has another name. A running member goes on in it, and the next boot makes a new one.
	etcdMoved bool
}

func (d *disk) next() factory.Installer { return *d.entries[d.chosen] }

// install keeps the default entry and overwrites the other. After an install without a reboot, the other
// is the one that runs, so the way back is lost.
func (d *disk) install(image factory.Installer) {
	d.meta[meta.Upgrade] = entryLabels[d.chosen : d.chosen+1]
	d.chosen = 1 - d.chosen
	d.entries[d.chosen] = &image
	d.untried = true
}

// fallBack is what a fatal error does while the upgrade tag exists. It reports whether the tag existed.
func (d *disk) fallBack() bool {
	label, tagged := d.meta[meta.Upgrade]
	if tagged {
		d.chosen = strings.Index(entryLabels, label)
		delete(d.meta, meta.Upgrade)
	}
	return tagged
}

// rollBack switches entries, whichever is the newer.
func (d *disk) rollBack(uki bool) error {
	switch {
	case d.entries[1-d.chosen] != nil:
		d.chosen, d.untried = 1-d.chosen, false
		return nil
	case uki:
		return errors.New("previous UKI not found")
	}
	return errors.New(`cannot rollback to "", label does not exist`)
}
