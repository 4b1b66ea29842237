package spec

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/notify"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/spec/shape"
)

const defaultMinAge = 7 * 24 * time.Hour

// Config is the provider's settings, as they are written.
type Config struct {
	Talosconfig      shape.Document `pulumi:"talosconfig,optional" provider:"secret"`
	TalosContext     string         `pulumi:"talosContext,optional"`
	Kubeconfig       shape.Document `pulumi:"kubeconfig,optional" provider:"secret"`
	KubeContext      string         `pulumi:"kubeContext,optional"`
	SSH              *SSH           `pulumi:"ssh,optional"`
	Mirrors          *Mirrors       `pulumi:"mirrors,optional"`
	ClusterID        string         `pulumi:"clusterId,optional"`
	BackupDir        string         `pulumi:"backupDir,optional"`
	BackupRecipients []string       `pulumi:"backupRecipients,optional"`
	BackupStore      string         `pulumi:"backupStore,optional" provider:"secret"`
	BackupKeep       *int           `pulumi:"backupKeep,optional"`
	Notify           []string       `pulumi:"notify,optional" provider:"secret"`
	Heartbeat        string         `pulumi:"heartbeat,optional" provider:"secret"`
	MinAge           duration       `pulumi:"minAge,optional"`
	CatalogFile      string         `pulumi:"catalogFile,optional"`
}

// Annotate describes the settings.
func (s *Config) Annotate(a infer.Annotator) {
	a.Describe(s, "How hop reaches the cluster, and where it keeps backups. Changing a setting never replaces a resource.")
	a.Describe(&s.Talosconfig, "Path or content of a talosconfig with the role `os:admin`. Default: `TALOSCONFIG`, then Talos's usual file.")
	a.Describe(&s.TalosContext, "The context of the talosconfig to use. Default: its current one.")
	a.Describe(&s.Kubeconfig, "Path or content of a kubeconfig. Default: on Talos, hop asks for one, so that both name the same cluster; elsewhere, kubectl's own.")
	a.Describe(&s.SSH, "Makes this a kubeadm cluster, whose hosts hop reaches with the system's `ssh`. `{}` goes by your SSH config alone.")
	a.Describe(&s.Mirrors, "Where the hosts of a kubeadm cluster download from.")
	a.Describe(&s.KubeContext, "The context of the kubeconfig to use. Default: its current one.")
	a.Describe(&s.ClusterID, "The only cluster that this provider may touch, by the UID of its `kube-system` namespace.")
	a.Describe(&s.BackupDir, "The folder for backups and hop reports. Default: `.hop/backups` in the project, which ignores itself in git.")
	a.Describe(&s.BackupRecipients, "age public keys. Each backup is encrypted to them once it is verified.")
	a.Describe(&s.BackupStore, "A bucket that each backup is uploaded to before a hop's first change, as "+
		"`s3://[KEY:SECRET@]BUCKET/FOLDER?endpoint=https://HOST&region=REGION`. It needs `backupRecipients`.")
	a.Describe(&s.BackupKeep, "How many backups stay, in the folder and in the bucket, beside any that an unfinished hop needs. Default: all.")
	a.Describe(&s.Notify, "URLs to tell when a hop starts, pauses, waits for long, fails and succeeds: a webhook's, or any that Shoutrrr takes.")
	a.Describe(&s.Heartbeat, "A URL that `hop up --yes` requests when it ends without a failure, for a monitor such as Healthchecks.")
	a.Describe(&s.MinAge, fmt.Sprintf("How long a patch must have been known before `hop up --take patches` takes it. Default: `%.0fh`.", defaultMinAge.Hours()))
	a.Describe(&s.CatalogFile, "A file laid over the embedded catalog, so that a new upstream release needs no new hop release.")
}

// Settings anchors the paths in the project's folder.
func (s Config) Settings(dir string) Settings {
	in := func(setting string) string {
		if setting == "" || userfile.IsContent(setting) || userfile.CheckPath(setting) != nil {
			return setting
		}
		return userfile.In(dir, strings.TrimSpace(setting))
	}
	talosconfig := cmp.Or(string(s.Talosconfig), os.Getenv("TALOSCONFIG"))
	if s.SSH != nil {
		talosconfig, s.SSH = string(s.Talosconfig), &SSH{Config: in(s.SSH.Config), User: s.SSH.User, Hosts: s.SSH.Hosts}
	}
	return Settings{
		SSH: s.SSH, Mirrors: valueOr(s.Mirrors, Mirrors{}),
		Talosconfig: in(talosconfig), TalosContext: s.TalosContext,
		Heartbeat: notify.Heartbeat(s.Heartbeat), MinAge: s.MinAge.or(defaultMinAge),
		Settings: session.Settings{
			Dir: dir, Kubeconfig: in(string(s.Kubeconfig)), KubeContext: s.KubeContext,
			ClusterID: s.ClusterID, CatalogFile: in(s.CatalogFile), Notify: s.Notify,
			BackupDir: s.BackupDir, Backups: backup.Options{Recipients: s.BackupRecipients, Bucket: s.BackupStore, Keep: valueOr(s.BackupKeep, 0)},
		},
	}
}

// CheckConfig finds the mistakes in the settings that need no cluster, and spells each setting in one way.
func CheckConfig(raw property.Map) (checked property.Map, problems []string) {
	checked, problems = shape.Conform[Config](shape.FromJSON[Config](raw))
	s, err := shape.Decode[Config](checked)
	if err != nil || len(problems)+len(shape.Unknown(checked)) > 0 {
		return checked, problems
	}
	// The recipients are left alone where nothing else needs them, so that a stack can always be destroyed.
	if s.BackupStore == "" {
		s.BackupRecipients = nil
	}
	if err = errors.Join(s.Settings("").Validate(), s.Settings("").validateDriver(), notify.Heartbeat(s.Heartbeat).Validate()); s.BackupKeep != nil && *s.BackupKeep == 0 {
		err = errors.Join(err, errors.New("hop:backupKeep must be at least 1; remove it to keep every backup"))
	}
	for _, err := range each(err) {
		problems = append(problems, err.Error())
	}
	return checked, problems
}

// LoadSettings reads the settings of a config, without their namespace. It checks only their shape, so that a mistake in
// one does not keep an operator from looking at the cluster.
func LoadSettings(settings map[string]any, dir string) (Settings, error) {
	checked, problems := shape.Conform[Config](shape.FromJSON[Config](shape.Marked(settings)))
	if len(problems) > 0 {
		return Settings{}, Join(problems)
	}
	config, err := shape.Decode[Config](checked)
	return config.Settings(dir), err
}
