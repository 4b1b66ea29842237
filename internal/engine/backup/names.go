package backup

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

const (
	onDemand      = "on-demand"
	beforeRestore = "before-restore"
)

// NameOf is a backup's name, from the path of its folder on any machine.
func NameOf(folder string) string { return folder[strings.LastIndexAny(folder, `/\`)+1:] }

func folderName(taken time.Time, occasion string) string {
	return fileName(taken.UTC().Format("20060102T150405Z") + "-" + occasion)
}

// givenName is what hop calls a hop's backup, or one on demand. A second one in the same second gets a number added.
func (m Manifest) givenName() string {
	if m.Component == "" {
		return folderName(m.Taken, onDemand)
	}
	return folderName(m.Taken, fmt.Sprintf("%s-%s", m.Component, m.To))
}

var numbered = regexp.MustCompile(`^(-[2-9])?$`)

// renamed is also true of what a restore has saved.
func (b *Backup) renamed() bool {
	added, found := strings.CutPrefix(NameOf(b.Folder), b.givenName())
	return !found || !numbered.MatchString(added)
}

// usualName stands in for givenName in a bucket, where hop has no key to the manifest.
var usualName = regexp.MustCompile(`^\d{8}T\d{6}Z-(on-demand|machine-config-mc-[0-9a-f]+|[a-z0-9-]+-v?\d+\.\d+\.\d+(-(alpha|beta|rc|pre)[.\d]*)?)(-[2-9])?$`)

var datedName = regexp.MustCompile(`^\d{8}T\d{6}Z-`)

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

func fileName(text string) string { return unsafeInName.ReplaceAllString(text, "_") }
