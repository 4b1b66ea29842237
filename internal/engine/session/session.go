// Package session connects to one cluster, and observes it.
package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/hook"
	"github.com/hop-cluster/hop/internal/engine/notify"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

const (
	defaultBackupDir = ".hop/backups"
	// contactTimeout keeps "the cluster is down" a quick answer.
	contactTimeout = 6 * time.Second
	// busyTimeout outlasts a change in which every component of a control plane is slow to start.
	busyTimeout = 25 * time.Minute
)

// Settings are the provider's settings. An empty field takes its default.
type Settings struct {
	// Dir is the project's folder.
	Dir                     string
	Kubeconfig, KubeContext string
	ClusterID               string
	BackupDir               string
	Backups                 backup.Options
	CatalogFile             string
	Notify                  notify.Receivers
	// Awaiting, if set, makes a connection wait for an API that an earlier run's change is restarting, and hears of that.
	Awaiting func(string)
}

// Folder is where backups go.
func (s Settings) Folder() string { return userfile.In(s.Dir, cmp.Or(s.BackupDir, defaultBackupDir)) }

// Store is the backups' folder and bucket.
func (s Settings) Store() (*backup.Store, error) { return backup.NewStore(s.Folder(), s.Backups) }

// Validate finds the mistakes that need no file and no cluster.
func (s Settings) Validate() error {
	_, err := s.Store()
	return errors.Join(err, s.Notify.Validate())
}

// Backups is what a hop needs of a backup.Store.
type Backups interface {
	CheckRoom(database int64) error
	Encrypted() bool
	Uploads() bool
	Take(context.Context, backup.Source) (folder string, err error)
	Upload(ctx context.Context, folder string) error
	Attach(folder, name string, content []byte) error
	Report(folder string, earlier []string, compose func(last []byte) []byte) error
	Prune(ctx context.Context, clusterID string, needed []string) (removed []string, err error)
	Newest(clusterID, authority string) string
}

// Session is the connection to one cluster, shared by all resources of a run.
type Session struct {
	Machines driver.Machines
	Etcd     driver.Etcd
	Kube     *kube.Client
	Catalog  *catalog.Catalog

	Backups   Backups
	RunHooks  func(context.Context, []policy.Hook, hook.Event) error
	Receivers notify.Receivers

	ClusterID string
	// Unread names what the machines' credentials cannot read. It is empty for an administrator's.
	Unread string
	// NoMachines is true where hop has a kubeconfig alone.
	NoMachines bool
	// Run tells this process from any other: in the lock, and as the user agent in audit logs.
	Run string
	// BeforeChange, if set, can stop each change that the driver makes.
	BeforeChange func(context.Context) error
	// Reconnect replaces Kube, for an API that has come back with other data.
	Reconnect func(context.Context) error

	settings Settings
	// userAgent keeps "hop" before the slash, which Kubernetes takes for the field manager.
	userAgent string
	direct    bool
	// issues is true of a driver that can issue a kubeconfig.
	issues bool
	// ownCA is the authority in the kubeconfig that the driver issued.
	ownCA string
	name  atomic.Pointer[string]
}

// Purpose is why a session is opened. Its user agent says so.
type Purpose string

// The purposes.
const (
	ToChange  Purpose = "run"
	ToRead    Purpose = "check"
	ToRestore Purpose = "restore"
)

// Open reaches only the machines. Kube is nil until ConnectKube has been called.
func Open(ctx context.Context, settings Settings, purpose Purpose, open driver.Open) (*Session, error) {
	s := &Session{Run: strings.ToLower(rand.Text()[:6]), RunHooks: hook.Run, Receivers: settings.Notify, settings: settings}
	s.userAgent, s.Reconnect = "hop/"+string(purpose)+"-"+s.Run, s.ConnectKube
	var err error
	if s.Catalog, err = catalog.LoadFile(settings.CatalogFile); err != nil {
		return nil, err
	}
	if s.Backups, err = settings.Store(); err != nil {
		return nil, err
	}
	s.Machines, s.Etcd, err = open(ctx, s.userAgent, func(ctx context.Context) error {
		if s.BeforeChange == nil {
			return nil
		}
		return s.BeforeChange(ctx)
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Close ends the connections.
func (s *Session) Close() {
	s.Machines.Close()
	if s.Kube != nil {
		s.Kube.Close()
	}
}

// ConnectKube reaches Kubernetes over new connections, with a new kubeconfig.
func (s *Session) ConnectKube(ctx context.Context) error {
	settings := s.settings
	if s.Kube != nil {
		s.Kube.Close()
		s.Kube = nil
	}
	own, err := s.issuedConfig(ctx)
	operators := errors.Is(err, driver.ErrNoIssuer)
	if err != nil && !operators {
		return err
	}
	config, issuer := own, kube.Issuer(s.Machines.Kubeconfig)
	if settings.Kubeconfig != "" {
		issuer = nil
		if config, err = kube.LoadConfig(settings.Kubeconfig, settings.KubeContext); err != nil {
			return err
		}
	} else if settings.KubeContext != "" {
		return errors.New("hop:kubeContext is set without hop:kubeconfig; name the kubeconfig that has this context, or remove the setting")
	}

	if config.UserAgent = s.userAgent; operators {
		own = config
	}
	if s.Kube, err = kube.NewRenewing(config, issuer); err != nil {
		return fmt.Errorf("the kubeconfig is broken: %w", err)
	}
	// A kubeconfig that trusts another authority goes through a proxy, for which no node can stand in.
	if s.direct = kube.SameAuthority(config, own); s.direct {
		s.Kube.FailOverTo(s.Machines.Endpoints())
	}
	s.ownCA, s.issues = strings.TrimSpace(string(own.CAData)), !operators && !s.NoMachines
	return s.Reach(ctx)
}

// issuedConfig is empty where the machines' credentials only let hop look.
func (s *Session) issuedConfig(ctx context.Context) (*rest.Config, error) {
	issued, err := s.Machines.Kubeconfig(ctx)
	limit, limited := errors.AsType[driver.ReadOnly](err)
	switch {
	case limited && s.settings.Kubeconfig == "":
		return nil, guard.Finding{
			Guard: guard.Credentials, Level: guard.Refuse,
			Seen: s.Machines.Name() + " issues no kubeconfig to credentials that may only read.",
			Next: "Pass --kubeconfig, or set hop:kubeconfig. Its user needs the ClusterRole hop-reader.",
		}
	case limited:
		s.Unread, s.NoMachines = limit.Unread, limit.NoMachines
		return &rest.Config{}, nil
	case err != nil:
		return nil, err
	}
	return kube.ParseConfig(issued)
}

// ClusterName asks the machines once. It is empty until one has answered.
func (s *Session) ClusterName(ctx context.Context) string {
	if s.name.Load() == nil {
		if name, err := s.Machines.ClusterName(ctx); err == nil {
			s.name.Store(&name)
		}
	}
	return ptr.Deref(s.name.Load(), "")
}

// Denied is the refusal for a call that the Kubernetes API turned away. It is nil for any other error.
func (s *Session) Denied(err error) error {
	if !kube.Denied(err) {
		return nil
	}
	next := "A hop needs a cluster administrator, and `hop check` and `hop status` need the ClusterRole hop-reader. Renew hop:kubeconfig"
	if s.issues {
		next += ", or remove the setting to have " + s.Machines.Name() + " issue one"
	}
	return guard.Finding{
		Guard: guard.Credentials, Level: guard.Refuse, Next: next + ".",
		Seen: fmt.Sprintf("The Kubernetes API at %s turned the kubeconfig away (%v).", s.Kube.Config.Host, err),
	}
}

// Authority is the fingerprint of the Kubernetes CA. It is known once ConnectKube has been called, even if that failed.
func (s *Session) Authority() string {
	return Fingerprint(s.ownCA)
}

// Fingerprint is how a backup names a certificate authority.
func Fingerprint(pem string) string {
	if pem = strings.TrimSpace(pem); pem == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(pem)))
}

// Reach proves that the Kubernetes API answers, and is the machines' own. Only its first call has a kubeconfig issued.
func (s *Session) Reach(ctx context.Context) (err error) {
	if s.Kube == nil {
		return s.ConnectKube(ctx)
	}
	config := s.Kube.Config
	if s.ClusterID, err = s.contact(ctx, config); err != nil {
		return err
	}
	if findings := guard.SameCluster(s.ClusterID, "", s.settings.ClusterID); len(findings) > 0 {
		return findings[0]
	}
	// Without an authority to compare, Observe compares the nodes' names.
	if s.direct || s.ownCA == "" {
		return nil
	}

	trusted, err := s.Kube.ClientCA(ctx)
	if err != nil {
		return err
	}
	if !strings.Contains(trusted, s.ownCA) {
		return s.otherCluster(config)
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
		if tries++; !kube.Transient(answer) || tries > len(s.Machines.Endpoints()) {
			return nil
		}
		return answer
	})
	switch err = cmp.Or(err, answer); {
	case err == nil:
		return id, nil
	case kube.Untrusted(err):
		return "", s.otherCluster(config)
	case kube.Denied(err) && s.busy(ctx) == nil:
		return "", s.Denied(err)
	}
	if busy := s.busy(ctx); busy != nil && s.settings.Awaiting == nil {
		return "", fmt.Errorf("the Kubernetes API is restarting: %w; try again in a minute", busy)
	} else if busy != nil {
		if err := s.AwaitIdle(ctx, s.settings.Awaiting); err != nil {
			return "", err
		}
		err := kube.Retry(ctx, func(ctx context.Context) (err error) {
			id, err = s.Kube.ID(ctx)
			return err
		})
		return id, err
	}
	if lost := s.LostQuorum(ctx); lost != nil {
		return "", lost
	} else if s.NoMachines || len(s.Machines.Known(ctx)) == 0 {
		return "", fmt.Errorf("cannot reach the Kubernetes API at %s: %w", config.Host, err)
	}
	return "", fmt.Errorf("cannot reach the Kubernetes API at %s, though %s answers: %w; if its API server is restarting, try again in a minute", config.Host, s.Machines.Name(), err)
}

func (s *Session) otherCluster(config *rest.Config) guard.Finding {
	if !s.issues {
		return guard.Finding{
			Guard: guard.WrongCluster, Level: guard.Refuse, Next: "Check hop:kubeconfig and hop:kubeContext.",
			Seen: fmt.Sprintf("The Kubernetes API at %s has a certificate that the kubeconfig does not trust.", config.Host),
		}
	}
	return guard.Finding{
		Guard: guard.WrongCluster, Level: guard.Refuse,
		Seen: fmt.Sprintf("The kubeconfig, the Kubernetes API at %s and the %s nodes do not all belong to one cluster.", config.Host, s.Machines.Name()),
		Next: "Check hop:kubeContext, or remove hop:kubeconfig to have " + s.Machines.Name() + " issue one.",
	}
}
