package provider

import (
	"context"
	"errors"
	"fmt"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/shape"
	"github.com/hop-cluster/hop/internal/spec/wiring"
)

// Settings configure the provider.
type Settings struct {
	Talosconfig      shape.Document `pulumi:"talosconfig,optional" provider:"secret"`
	TalosContext     string         `pulumi:"talosContext,optional"`
	Kubeconfig       shape.Document `pulumi:"kubeconfig,optional" provider:"secret"`
	KubeContext      string         `pulumi:"kubeContext,optional"`
	ClusterID        string         `pulumi:"clusterId,optional"`
	BackupDir        string         `pulumi:"backupDir,optional"`
	BackupRecipients []string       `pulumi:"backupRecipients,optional"`
	BackupStore      string         `pulumi:"backupStore,optional" provider:"secret"`
	BackupKeep       *int           `pulumi:"backupKeep,optional"`
	Notify           []string       `pulumi:"notify,optional" provider:"secret"`
	CatalogFile      string         `pulumi:"catalogFile,optional"`
}

// Annotate describes the settings.
func (s *Settings) Annotate(a infer.Annotator) {
	a.Describe(s, "How hop reaches the cluster, and where it keeps backups. Changing a setting never replaces a resource.")
	a.Describe(&s.Talosconfig, "Path or content of a talosconfig with the role `os:admin`. Default: `TALOSCONFIG`, then Talos's usual file.")
	a.Describe(&s.TalosContext, "The context of the talosconfig to use. Default: its current one.")
	a.Describe(&s.Kubeconfig, "Path or content of a kubeconfig. Default: hop asks Talos for one, so that both name the same cluster.")
	a.Describe(&s.KubeContext, "The context of the kubeconfig to use. Default: its current one.")
	a.Describe(&s.ClusterID, "The only cluster that this provider may touch, by the UID of its `kube-system` namespace.")
	a.Describe(&s.BackupDir, "The folder for backups and hop reports. Default: `.hop/backups` in the project, which ignores itself in git.")
	a.Describe(&s.BackupRecipients, "age public keys. Each backup is encrypted to them once it is verified.")
	a.Describe(&s.BackupStore, "A bucket that each backup is uploaded to before a hop's first change, as "+
		"`s3://[KEY:SECRET@]BUCKET/FOLDER?endpoint=https://HOST&region=REGION`. It needs `backupRecipients`.")
	a.Describe(&s.BackupKeep, "How many backups stay, in the folder and in the bucket, beside any that an unfinished hop needs. Default: all.")
	a.Describe(&s.Notify, "URLs to tell when a hop starts, pauses, waits for long, fails and succeeds: a webhook's, or any that Shoutrrr takes.")
	a.Describe(&s.CatalogFile, "A file laid over the embedded catalog, so that a new upstream release needs no new hop release.")
}

func (s Settings) session() spec.Settings {
	return spec.Settings{
		Talosconfig: string(s.Talosconfig), TalosContext: s.TalosContext,
		Settings: session.Settings{
			Kubeconfig: string(s.Kubeconfig), KubeContext: s.KubeContext,
			ClusterID: s.ClusterID, CatalogFile: s.CatalogFile, Notify: s.Notify,
			BackupDir: s.BackupDir, Backups: backup.Options{Recipients: s.BackupRecipients, Bucket: s.BackupStore, Keep: valueOr(s.BackupKeep, 0)},
		},
	}
}

// validateSettings leaves the recipients alone where nothing else needs them, so that a stack can always be destroyed.
func validateSettings(checked property.Map) (problems []string) {
	s, err := shape.Decode[Settings](checked)
	if err != nil || len(shape.Unknown(checked)) > 0 {
		return nil
	}
	if s.BackupStore == "" {
		s.BackupRecipients = nil
	}
	if err = s.session().Validate(); s.BackupKeep != nil && *s.BackupKeep == 0 {
		err = errors.Join(err, errors.New("hop:backupKeep must be at least 1; remove it to keep every backup"))
	}
	for _, err := range each(err) {
		problems = append(problems, err.Error())
	}
	return problems
}

// checkSettings never connects: a stack whose cluster is gone can still be destroyed.
func checkSettings(_ context.Context, req p.CheckRequest) (p.CheckResponse, error) {
	own := ownSettings(req.Inputs)
	for key := range own.AllStable {
		if wiring.IsKey(key) {
			return p.CheckResponse{Failures: failures([]string{fmt.Sprintf(`nothing reads "hop:%s"; write that key without "hop:"`, key)})}, nil
		}
	}
	checked, problems := shape.Conform[Settings](shape.FromJSON[Settings](own))
	if len(problems) == 0 {
		problems = validateSettings(checked)
	}
	for key, v := range req.Inputs.All {
		if _, isOwn := own.GetOk(key); !isOwn {
			checked = checked.Set(key, v)
		}
	}
	return p.CheckResponse{Inputs: checked, Failures: failures(problems)}, nil
}

// diffSettings never asks for a replacement. Credentials for another cluster are the business of `wrong-cluster`.
func diffSettings(_ context.Context, req p.DiffRequest) (p.DiffResponse, error) {
	return diffInputs(ownSettings(req.OldInputs), ownSettings(req.Inputs)), nil
}

// ownSettings leaves out what Pulumi adds to every provider's settings.
func ownSettings(settings property.Map) property.Map {
	for key := range settings.Keys() {
		if key == "version" || key == "pluginDownloadURL" || strings.HasPrefix(key, "__") {
			settings = settings.Delete(key)
		}
	}
	return settings
}
