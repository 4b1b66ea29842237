package plane

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

const (
	mastersGroup = "system:masters"
	frontUser    = "front-proxy-client"
	certLifetime = 365 * 24 * time.Hour
)

// KeyPair is a certificate and its key, as PEM.
type KeyPair struct{ Cert, Key []byte }

// PKI holds the cluster's Kubernetes secrets, as PEM.
type PKI struct {
	CA, AggregatorCA  KeyPair
	ServiceAccountKey []byte
}

// NewPKI makes the secrets for a plane that has no Talos around it.
func NewPKI() (PKI, error) {
	root := func(name string) (KeyPair, error) {
		return sign(&x509.Certificate{
			Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
		}, nil)
	}
	ca, errCA := root("kubernetes")
	aggregator, errAggregator := root("front-proxy")
	key, errKey := keyutil.MakeEllipticPrivateKeyPEM()
	return PKI{CA: ca, AggregatorCA: aggregator, ServiceAccountKey: key}, errors.Join(errCA, errAggregator, errKey)
}

type authority struct {
	tls.Certificate
	pool *x509.CertPool
}

func (p *Plane) loadPKI(context.Context) (err error) {
	if p.ca, err = newAuthority(p.config.PKI.CA); err != nil {
		return fmt.Errorf("reading the Kubernetes CA: %w", err)
	}
	if p.aggregatorCA, err = newAuthority(p.config.PKI.AggregatorCA); err != nil {
		return fmt.Errorf("reading the aggregator CA: %w", err)
	}
	return nil
}

func newAuthority(pair KeyPair) (*authority, error) {
	cert, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	pool.AddCert(cert.Leaf)
	return &authority{Certificate: cert, pool: pool}, nil
}

func (a *authority) issueClient(user string, groups ...string) (KeyPair, error) {
	return a.issueClientFor(certLifetime, user, groups...)
}

func (a *authority) issueClientFor(lifetime time.Duration, user string, groups ...string) (KeyPair, error) {
	return sign(&x509.Certificate{
		// As Talos issues an administrator's.
		NotBefore: time.Now().Add(-10 * time.Second), NotAfter: time.Now().Add(lifetime),
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, a)
}

func (a *authority) issueServer(hosts ...string) (KeyPair, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: hosts[0]},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return sign(template, a)
}

// sign makes a key and a certificate for it, which signs itself if there is no issuer.
func sign(template *x509.Certificate, issuer *authority) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	if template.NotAfter.IsZero() {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(certLifetime)
	}
	parent, parentKey := template, any(key)
	if issuer != nil {
		parent, parentKey = issuer.Leaf, issuer.PrivateKey
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return KeyPair{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return KeyPair{Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), Key: keyPEM}, err
}

func parsePair(pair KeyPair, err error) (tls.Certificate, error) {
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(pair.Cert, pair.Key)
}

// CA is the certificate, as PEM, that signs the fronts and everything behind the egress.
func (p *Plane) CA() []byte { return p.config.PKI.CA.Cert }

// Kubeconfig returns an administrator's kubeconfig for a server, with a new certificate each time.
func (p *Plane) Kubeconfig(server string) ([]byte, error) {
	return p.ExpiringKubeconfig(server, certLifetime)
}

// ExpiringKubeconfig is Kubeconfig with a certificate that lasts for a given time.
func (p *Plane) ExpiringKubeconfig(server string, lifetime time.Duration) ([]byte, error) {
	return p.kubeconfig(server, lifetime, "admin", mastersGroup)
}

// KubeconfigFor returns a kubeconfig for any user.
func (p *Plane) KubeconfigFor(server, user string, groups ...string) ([]byte, error) {
	return p.kubeconfig(server, certLifetime, user, groups...)
}

func (p *Plane) kubeconfig(server string, lifetime time.Duration, user string, groups ...string) ([]byte, error) {
	pair, err := p.ca.issueClientFor(lifetime, user, groups...)
	if err != nil {
		return nil, err
	}
	const cluster = "lab"
	name := user + "@" + cluster
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{cluster: {Server: server, CertificateAuthorityData: p.CA()}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: pair.Cert, ClientKeyData: pair.Key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: cluster, AuthInfo: name, Namespace: "default"}},
		CurrentContext: name,
	})
}
