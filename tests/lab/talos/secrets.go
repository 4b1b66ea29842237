package talos

import (
	"crypto/tls"
	stdx509 "crypto/x509"
	"fmt"
	"net"
	"time"

	"github.com/siderolabs/crypto/x509"
	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/siderolabs/talos/pkg/machinery/role"

	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// Certificates are backdated, so that a test can have one that has already expired.
const certificateAge = 30 * 24 * time.Hour

// Secrets is a cluster's secrets bundle.
type Secrets struct {
	bundle *secrets.Bundle
}

// NewSecrets generates the secrets of a new cluster.
func NewSecrets() (*Secrets, error) {
	// Later contracts make an RSA-4096 service account key, which takes seconds.
	bundle, err := secrets.NewBundle(secrets.NewFixedClock(time.Now().Add(-certificateAge)), config.TalosVersion1_6)
	if err != nil {
		return nil, fmt.Errorf("generating cluster secrets: %w", err)
	}
	return &Secrets{bundle}, nil
}

// Bundle is what machine configs are generated from.
func (s *Secrets) Bundle() *secrets.Bundle { return s.bundle }

// ClusterID is the ID that the nodes report.
func (s *Secrets) ClusterID() string { return s.bundle.Cluster.ID }

// PKI is the part that the Kubernetes control plane needs.
func (s *Secrets) PKI() plane.PKI {
	certs := s.bundle.Certs
	return plane.PKI{
		CA:                plane.KeyPair{Cert: certs.K8s.Crt, Key: certs.K8s.Key},
		AggregatorCA:      plane.KeyPair{Cert: certs.K8sAggregator.Crt, Key: certs.K8sAggregator.Key},
		ServiceAccountKey: certs.K8sServiceAccount.Key,
	}
}

// Talosconfig issues a client certificate that is valid for lifetime from now, which may be negative.
func (s *Secrets) Talosconfig(endpoints []string, lifetime time.Duration, roles ...role.Role) (*clientconfig.Config, error) {
	certificate, err := secrets.NewAdminCertificateAndKey(time.Now().Add(-certificateAge), s.bundle.Certs.OS, role.MakeSet(roles...), certificateAge+lifetime)
	if err != nil {
		return nil, fmt.Errorf("issuing a Talos client certificate: %w", err)
	}
	return clientconfig.NewConfig(ClusterName, endpoints, s.bundle.Certs.OS.Crt, certificate), nil
}

func (s *Secrets) serverTLS(m scenario.Machine) (*tls.Config, error) {
	ca, err := x509.NewCertificateAuthorityFromCertificateAndKey(s.bundle.Certs.OS)
	if err != nil {
		return nil, err
	}
	pair, err := x509.NewKeyPair(ca,
		x509.CommonName(m.Name),
		x509.IPAddresses([]net.IP{m.Address.AsSlice()}),
		x509.DNSNames([]string{m.Name}),
		x509.NotBefore(time.Now().Add(-certificateAge)),
		x509.NotAfter(time.Now().Add(certificateAge)),
		x509.KeyUsage(stdx509.KeyUsageDigitalSignature),
		x509.ExtKeyUsage([]stdx509.ExtKeyUsage{stdx509.ExtKeyUsageServerAuth}),
	)
	if err != nil {
		return nil, fmt.Errorf("issuing the certificate of %s: %w", m.Name, err)
	}
	clients := stdx509.NewCertPool()
	clients.AddCert(ca.Crt)
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{*pair.Certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    clients,
	}, nil
}
