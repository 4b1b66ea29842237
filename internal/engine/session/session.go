// Package session connects to one cluster, and observes it.
package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/notify"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos"
)

const (
	defaultBackupDir = ".hop/backups"
	// contactTimeout keeps "the cluster is down" a quick answer.
	contactTimeout = 6 * time.Second
)

// Settings are the provider's settings. An empty field takes its default.
type Settings struct {
	Talosconfig, TalosContext string
	Kubeconfig, KubeContext   string
	ClusterID                 string
	BackupDir                 string
	Backups                   backup.Options
	CatalogFile               string
	Notify                    notify.Receivers
}

// Folder is where backups go.
func (s Settings) Folder() string { return userfile.Path(cmp.Or(s.BackupDir, defaultBackupDir)) }

// Validate finds the mistakes that need no file and no cluster.
func (s Settings) Validate() error {
	_, err := backup.NewStore(s.Folder(), s.Backups)
	return errors.Join(err, s.Notify.Validate())
}

// Session is the connection to one cluster, shared by all resources of a run.
type Session struct {
	Talos   *talos.Client
	Kube    *kube.Client
	Catalog *catalog.Catalog

	Backups   *backup.Store
	Receivers notify.Receivers

	ClusterID string
	// Run tells this process from any other: in the lock, and as the user agent in audit logs.
	Run string

	settings Settings
	// userAgent keeps "hop" before the slash, which Kubernetes takes for the field manager.
	userAgent string
	direct    bool
}

// Connect reaches both APIs, and proves that they are one cluster's.
func Connect(ctx context.Context, settings Settings) (*Session, error) {
	return connect(ctx, settings, "run")
}

// ConnectToCheck is Connect for a caller that only reads, and says so in its user agent.
func ConnectToCheck(ctx context.Context, settings Settings) (*Session, error) {
	return connect(ctx, settings, "check")
}

func connect(ctx context.Context, settings Settings, purpose string) (*Session, error) {
	s, err := connectTalos(ctx, settings, purpose)
	if err != nil {
		return nil, err
	}
	if err := s.ConnectKube(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// ConnectToRestore reaches only Talos. Kube is nil until ConnectKube has been called.
func ConnectToRestore(ctx context.Context, settings Settings) (*Session, error) {
	return connectTalos(ctx, settings, "restore")
}

// ConnectToWatch is the same for a caller that only reads.
func ConnectToWatch(ctx context.Context, settings Settings) (*Session, error) {
	return connectTalos(ctx, settings, "check")
}

func connectTalos(ctx context.Context, settings Settings, purpose string) (*Session, error) {
	s := &Session{Run: strings.ToLower(rand.Text()[:6]), Receivers: settings.Notify, settings: settings}
	s.userAgent = "hop/" + purpose + "-" + s.Run
	var err error
	if s.Catalog, err = catalog.LoadFile(settings.CatalogFile); err != nil {
		return nil, err
	}
	if s.Backups, err = backup.NewStore(settings.Folder(), settings.Backups); err != nil {
		return nil, err
	}
	if s.Talos, err = talos.Connect(ctx, settings.Talosconfig, settings.TalosContext, s.userAgent); err != nil {
		return nil, err
	}
	return s, nil
}

// Close ends the connections.
func (s *Session) Close() {
	s.Talos.Close()
	if s.Kube != nil {
		s.Kube.Close()
	}
}

// ConnectKube reaches Kubernetes, over new connections.
func (s *Session) ConnectKube(ctx context.Context) error {
	settings := s.settings
	if s.Kube != nil {
		s.Kube.Close()
	}
	issued, err := s.Talos.Kubeconfig(ctx)
	if err != nil {
		return fmt.Errorf("cannot get a kubeconfig from Talos: %w; the talosconfig's endpoints must be control planes", err)
	}
	own, err := kube.ParseConfig(issued)
	if err != nil {
		return err
	}
	config, issuer := own, kube.Issuer(s.Talos.Kubeconfig)
	if settings.Kubeconfig != "" {
		issuer = nil
		if config, err = kube.LoadConfig(settings.Kubeconfig, settings.KubeContext); err != nil {
			return err
		}
	} else if settings.KubeContext != "" {
		return errors.New("hop:kubeContext is set without hop:kubeconfig; name the kubeconfig that has this context, or remove the setting")
	}

	config.UserAgent = s.userAgent
	if s.Kube, err = kube.NewRenewing(config, issuer); err != nil {
		return fmt.Errorf("the kubeconfig is broken: %w", err)
	}
	// A kubeconfig that trusts another authority goes through a proxy, for which no node can stand in.
	if s.direct = kube.SameAuthority(config, own); s.direct {
		s.Kube.FailOverTo(s.Talos.Hosts())
	}
	if s.ClusterID, err = s.contact(ctx, config); err != nil {
		return err
	}
	if findings := guard.SameCluster(s.ClusterID, "", settings.ClusterID); len(findings) > 0 {
		return findings[0]
	}
	if s.direct {
		return nil
	}

	trusted, err := s.Kube.ClientCA(ctx)
	if err != nil {
		return err
	}
	if !strings.Contains(trusted, strings.TrimSpace(string(own.CAData))) {
		return otherCluster(config)
	}
	return nil
}

// contact makes the first call. It does not wait for an API that is down, but gives each stand-in its turn.
func (s *Session) contact(ctx context.Context, config *rest.Config) (id string, err error) {
	tries := 0
	// wait.Final would also end the wait of a caller that knows the API to be on its way.
	var answer error
	err = wait.For(ctx, contactTimeout, nil, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, contactTimeout*2/3)
		defer cancel()
		id, answer = s.Kube.ID(ctx)
		if tries++; !kube.Transient(answer) || tries > len(s.Talos.Hosts()) {
			return nil
		}
		return answer
	})
	switch err = cmp.Or(err, answer); {
	case err == nil:
		return id, nil
	case kube.Untrusted(err):
		return "", otherCluster(config)
	case kube.Denied(err):
		return "", guard.Finding{
			Guard: guard.Credentials, Level: guard.Refuse,
			Seen: fmt.Sprintf("The Kubernetes API at %s turned the kubeconfig away (%v). A hop needs a cluster administrator.", config.Host, err),
			Next: "Renew hop:kubeconfig, or remove the setting to have Talos issue one.",
		}
	}
	if lost := s.LostQuorum(ctx); lost != nil {
		return "", lost
	}
	return "", fmt.Errorf("cannot reach the Kubernetes API at %s, though Talos answers: %w; if its API server is restarting, try again in a minute", config.Host, err)
}

func otherCluster(config *rest.Config) guard.Finding {
	return guard.Finding{
		Guard: guard.WrongCluster, Level: guard.Refuse,
		Seen: fmt.Sprintf("The kubeconfig, the Kubernetes API at %s and the talosconfig do not all belong to one cluster.", config.Host),
		Next: "Check hop:kubeContext, or remove hop:kubeconfig to have Talos issue one.",
	}
}
