package kube

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/base/userfile"
)

// ParseConfig reads the kubeconfig that Talos issued.
func ParseConfig(kubeconfig []byte) (*rest.Config, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, errors.New("the kubeconfig that Talos issued does not parse")
	}
	return config, nil
}

// LoadConfig reads the operator's kubeconfig, given by path or content.
func LoadConfig(setting, contextName string) (*rest.Config, error) {
	file, err := loadFile(setting)
	if err != nil {
		return nil, err
	}
	contextName = cmp.Or(contextName, file.CurrentContext)
	if file.Contexts[contextName] == nil {
		return nil, fmt.Errorf("hop:kubeconfig: %w", spelling.Unknown("context", contextName, slices.Collect(maps.Keys(file.Contexts))))
	}
	if !userfile.IsContent(setting) {
		// Certificate files are named relative to the kubeconfig.
		for _, server := range file.Clusters {
			server.LocationOfOrigin = userfile.Path(setting)
		}
		for _, user := range file.AuthInfos {
			user.LocationOfOrigin = userfile.Path(setting)
		}
		if err := clientcmd.ResolveLocalPaths(file); err != nil {
			return nil, fmt.Errorf("hop:kubeconfig: %w", err)
		}
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, contextName, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("hop:kubeconfig: %w", err)
	}
	if config.CAFile != "" {
		if config.CAData, err = os.ReadFile(config.CAFile); err != nil {
			return nil, fmt.Errorf("hop:kubeconfig: %w", err)
		}
		config.CAFile = ""
	}
	return config, nil
}

// SameAuthority reports whether a config trusts the certificate authority of another, however their PEM is laid out.
func SameAuthority(config, other *rest.Config) bool {
	trusted, _ := cert.ParseCertsPEM(config.CAData)
	own, _ := cert.ParseCertsPEM(other.CAData)
	return len(trusted) > 0 && !slices.ContainsFunc(trusted, func(c *x509.Certificate) bool { return !slices.ContainsFunc(own, c.Equal) })
}

// Untrusted reports whether the server's certificate comes from another authority than the kubeconfig names.
func Untrusted(err error) bool { return errors.As(err, new(x509.UnknownAuthorityError)) }

// Denied reports whether the server turned the credentials away.
func Denied(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) }

func loadFile(setting string) (*api.Config, error) {
	text, err := userfile.PathOrContent(setting)
	if err != nil {
		return nil, fmt.Errorf("cannot read hop:kubeconfig: %w", err)
	}
	file, err := clientcmd.Load(userfile.SkipEmptyDocuments(text))
	if err != nil {
		// The parser's message may quote a private key.
		return nil, errors.New("hop:kubeconfig does not parse as a kubeconfig")
	}
	return file, nil
}

// ContextName is the context of a kubeconfig that is meant. It is empty if the file cannot be read.
func ContextName(setting, contextName string) string {
	if file, err := loadFile(setting); err == nil {
		return cmp.Or(contextName, file.CurrentContext)
	}
	return ""
}

// UsualFile is the first kubeconfig that kubectl would read, or empty.
func UsualFile() string {
	for _, file := range clientcmd.NewDefaultClientConfigLoadingRules().GetLoadingPrecedence() {
		if _, err := os.Stat(file); err == nil {
			return file
		}
	}
	return ""
}
