package realkubeadm

import (
	"context"
	stdx509 "crypto/x509"
	"net"
	"time"

	"github.com/siderolabs/crypto/x509"

	"github.com/hop-cluster/hop/tests/lab/realkubeadm/supply"
	"github.com/hop-cluster/hop/tests/lab/rig/parts"
)

// issueEtcdCertificates makes those of an external etcd, under kubespray's names. Every control plane gets them all.
func (c *Cluster) issueEtcdCertificates(context.Context) error {
	if !c.kubespray() {
		return nil
	}
	lasting := x509.NotAfter(time.Now().AddDate(10, 0, 0))
	ca, err := x509.NewSelfSignedCertificateAuthority(x509.ECDSA(true), x509.Organization("etcd-ca"), lasting)
	if err != nil {
		return err
	}
	c.etcdFiles = map[string][]byte{"ca.pem": ca.CrtPEM, "ca-key.pem": ca.KeyPEM}
	for _, n := range c.controlPlanes() {
		for _, role := range []string{"member", "admin", "node"} {
			name := role + "-" + n.Name
			pair, err := x509.NewKeyPair(ca, lasting, x509.CommonName("etcd-"+name),
				x509.DNSNames([]string{"localhost", n.Name}), x509.IPAddresses([]net.IP{n.Address.AsSlice(), net.IPv4(127, 0, 0, 1)}),
				x509.ExtKeyUsage([]stdx509.ExtKeyUsage{stdx509.ExtKeyUsageServerAuth, stdx509.ExtKeyUsageClientAuth}))
			if err != nil {
				return err
			}
			c.etcdFiles[name+".pem"], c.etcdFiles[name+"-key.pem"] = pair.CrtPEM, pair.KeyPEM
		}
	}
	return nil
}

func (c *Cluster) addExternalEtcd(t *parts.Tree) {
	c.store.AddEtcd(t, c.etcd(supply.Etcd36))
	for name, content := range c.etcdFiles {
		t.WriteMode("etc/ssl/etcd/ssl/"+name, content, 0o600)
	}
}
