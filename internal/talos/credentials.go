package talos

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/client"
	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/talosguard"
)

// credentials is one context of a talosconfig.
type credentials struct {
	// source names it in messages, and is never its content.
	source      string
	context     *clientconfig.Context
	certificate *x509.Certificate
	// readOnly is true where they only let hop look, and that is enough.
	readOnly bool
}

func usualConfig() (string, error) {
	dir, err := clientconfig.GetTalosDirectory()
	return filepath.Join(dir, constants.TalosconfigFilename), err
}

// HasUsualConfig reports whether there is a talosconfig where talosctl keeps it.
func HasUsualConfig() bool {
	file, err := usualConfig()
	if err == nil {
		_, err = os.Stat(file)
	}
	return err == nil
}

func loadCredentials(talosconfig, contextName string) (*credentials, error) {
	if talosconfig = cmp.Or(talosconfig, os.Getenv(constants.TalosConfigEnvVar)); talosconfig == "" {
		var err error
		if talosconfig, err = usualConfig(); err != nil {
			return nil, fmt.Errorf("cannot find a talosconfig: %w; set hop:talosconfig", err)
		}
	}
	// Machinery's own Open would create a missing file.
	text, err := userfile.PathOrContent(talosconfig)
	if err != nil {
		return nil, fmt.Errorf("cannot read the talosconfig: %w; point hop:talosconfig or TALOSCONFIG at your cluster's", err)
	}

	creds := &credentials{source: "the talosconfig in hop:talosconfig"}
	if !userfile.IsContent(talosconfig) {
		creds.source = "talosconfig " + userfile.Path(talosconfig)
	}
	if err := creds.parse(text, contextName); err != nil {
		return nil, fmt.Errorf("%s is broken: %w", creds.source, err)
	}
	return creds, nil
}

var yamlLine = regexp.MustCompile(`line \d+`)

func (c *credentials) parse(text []byte, contextName string) error {
	config, err := readConfig(text)
	if err != nil {
		return err
	}
	if len(config.Contexts) == 0 {
		return errors.New("it has no contexts")
	}
	contextName = cmp.Or(contextName, config.Context)
	if c.context = config.Contexts[contextName]; c.context == nil {
		return spelling.Unknown("context", contextName, slices.Collect(maps.Keys(config.Contexts)))
	}
	if len(c.context.Endpoints) == 0 {
		return fmt.Errorf("context %q has no endpoints; add your control planes with `talosctl config endpoint`", contextName)
	}
	pair, err := client.CertificateFromConfigContext(c.context)
	if err != nil {
		return fmt.Errorf("context %q: %w", contextName, err)
	}
	if pair == nil {
		return fmt.Errorf("context %q has no client certificate (crt and key)", contextName)
	}
	c.certificate = pair.Leaf
	return nil
}

func readConfig(text []byte) (config *clientconfig.Config, err error) {
	// Machinery dereferences a context, or a whole document, that is empty.
	defer func() {
		if recover() != nil {
			err = errors.New("it is empty, or has an empty context")
		}
	}()
	if config, err = clientconfig.FromBytes(userfile.SkipEmptyDocuments(text)); err != nil {
		// The parser's message may quote a private key.
		return nil, fmt.Errorf("it does not parse (%s)", cmp.Or(yamlLine.FindString(err.Error()), "no YAML in it"))
	}
	return config, nil
}

func (c *credentials) check(now time.Time) error {
	if c.readOnly && now.Before(c.certificate.NotAfter) {
		return nil
	}
	if findings := talosguard.TalosCertificate(c.source, c.certificate.Subject.Organization, c.certificate.NotAfter, now); len(findings) > 0 {
		return findings[0]
	}
	return nil
}

// explain says why no endpoint answered.
func (c *credentials) explain(err error) error {
	endpoints, cause := strings.Join(c.context.Endpoints, ", "), plain(err)
	if strings.Contains(cause.Error(), "unknown authority") {
		return guard.Finding{
			Guard: guard.WrongCluster, Level: guard.Refuse,
			Seen: fmt.Sprintf("The Talos API at %s belongs to another cluster than %s.", endpoints, c.source),
			Next: "Check the talosconfig's context and endpoints.",
		}
	}
	return fmt.Errorf("cannot reach the Talos API at %s: %w; check that the cluster is up, and the endpoints of %s", endpoints, cause, c.source)
}
