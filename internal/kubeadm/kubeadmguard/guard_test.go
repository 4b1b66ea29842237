package kubeadmguard_test

import (
	"crypto/x509"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/kubeadm/kubeadmguard"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard/guardtest"
)

func rules(t *testing.T) *catalog.Catalog {
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	return cat
}

func pod(t *testing.T, name, container string) *corev1.Pod {
	parsed, err := kubeadm.ParsePod(fmt.Sprintf("{metadata: {name: %s}, spec: {containers: [{name: %[1]s, %s}]}}", name, container))
	require.NoError(t, err)
	return parsed
}

// kubernetes/kubeadm#2867
func TestEncryptionThatIsOnlyInTheManifestBlocks(t *testing.T) {
	running := pod(t, "kube-apiserver", "command: [kube-apiserver, --encryption-provider-config=/etc/enc.yaml, --a=1, --token=s3cr3t-Value-19], volumeMounts: [{name: enc, mountPath: /etc/enc.yaml}]")
	changes := kubeadmguard.PodChanges(running, pod(t, "kube-apiserver", "command: [kube-apiserver, --a=1]"), false)

	findings := kubeadmguard.HandEdits([]kubeadmguard.Edit{{"cp-1", cluster.APIServer, changes}, {"cp-2", cluster.APIServer, nil}, {"cp-3", cluster.APIServer, changes}})

	guardtest.Says(t, "block [hand-edit] kube-apiserver: On cp-1, cp-3, /etc/kubernetes/manifests/kube-apiserver.yaml is not what kubeadm would write.", findings)
	assert.Contains(t, findings[0].Seen, `--encryption-provider-config: "/etc/enc.yaml"`)
	assert.Contains(t, findings[0].Seen, "volumeMounts")
	assert.NotContains(t, findings[0].Seen, "s3cr3t")
}

func TestWhatIsNoHandEdit(t *testing.T) {
	assert.Empty(t, kubeadmguard.PodChanges(pod(t, "kube-scheduler", "command: [x, --a=1, --b=2]"), pod(t, "kube-scheduler", "command: [x, --b=2], args: [--a=1]"), false), "the order of flags")
	assert.Empty(t, kubeadmguard.PodChanges(
		pod(t, "etcd", "image: 'r:5000/etcd:3.5.32-0', command: [etcd, '--initial-cluster=a,b', --initial-cluster-state=existing], livenessProbe: {periodSeconds: 3}"),
		pod(t, "etcd", "image: 'r:5000/etcd:3.5.21-0', command: [etcd, --initial-cluster=b, --new=1]"), true), "a member that has joined, on a newer patch")
	assert.NotEmpty(t, kubeadmguard.PodChanges(pod(t, "etcd", "command: [etcd, --quota-backend-bytes=8]"), pod(t, "etcd", "command: [etcd]"), true))
	assert.Empty(t, kubeadmguard.KubeletChanges("{cpuManagerReconcilePeriod: 0s, containerRuntimeEndpoint: a}", "{crashLoopBackOff: {}, logging: {verbosity: 0}}"), "another minor's empty fields")
	assert.Equal(t, []string{"- failSwapOn: false"}, kubeadmguard.KubeletChanges("failSwapOn: false", "{}"))
}

func TestTarget(t *testing.T) {
	for _, c := range []struct{ target, config, want string }{
		{"1.31.14", "v1beta4", "refuse [host-requirement] kubeadm: hop runs kubeadm 1.32 and later"},
		// kubernetes/kubeadm#3279
		{"1.35.0", "v1beta4", "block [known-bad] kubeadm: In v1.35.0, kubeadm fails"},
		{"1.35.1", "v1beta3", ""},
		{"1.37.1", "v1beta3", "block [host-requirement] kubeadm-config"},
		{"1.37.1", "v1beta4", ""},
	} {
		guardtest.Says(t, c.want, kubeadmguard.Target(rules(t).Kubeadm, version.MustParse(c.target), "kubeadm.k8s.io/"+c.config))
	}
}

func TestHost(t *testing.T) {
	for _, c := range []struct {
		minor   int
		runtime string
		host    kubeadm.Host
		want    string
	}{
		{34, "containerd://1.6.20~ds1", kubeadm.Host{CgroupV1: true}, ""},
		{35, "containerd://1.7.0", kubeadm.Host{CgroupV1: true}, "block [host-requirement] n: It runs cgroup v1"},
		{36, "containerd://1.7.0", kubeadm.Host{CgroupV1: true, Kubelet: kubeadm.Kubelet{Config: "failCgroupV1: false"}}, ""},
		{38, "containerd://1.7.28", kubeadm.Host{}, "block [host-requirement] n: It runs containerd 1.7.28"},
		{38, "cri-o://1.37.0", kubeadm.Host{}, ""},
		{34, "", kubeadm.Host{Source: "rpm"}, "refuse [host-requirement] n: Its kubelet is an RPM"},
		{34, "", kubeadm.Host{Strays: []string{"/m/etcd.yaml.bak"}}, "block [hand-edit] n: /m/etcd.yaml.bak is a second manifest"},
	} {
		node := cluster.Node{Name: "n"}
		node.Object.Status.NodeInfo.ContainerRuntimeVersion = c.runtime
		guardtest.Says(t, c.want, kubeadmguard.Host(rules(t).Kubeadm, version.Line{Major: 1, Minor: c.minor}, node, &c.host))
	}
}

func TestCertificates(t *testing.T) {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		file      string
		age, left int
		want      string
	}{
		{"pki/ca.crt", 3000, 91, ""},
		{"pki/ca.crt", 3000, 30, "warn [certificate-expiry] n: pki/ca.crt expires on 2027-01-31"},
		{"pki/etcd/peer.crt", 360, 5, "block [certificate-expiry]"},
		{"pki/apiserver.crt", 360, 5, ""},
		{"pki/apiserver.crt", 366, -1, "block [certificate-expiry]"},
		{"kubelet.conf", 1, 1, ""},
		{"kubelet.conf", 360, 5, "block [certificate-expiry]"},
	} {
		host := &kubeadm.Host{Certificates: map[string]*x509.Certificate{c.file: {NotBefore: now.AddDate(0, 0, -c.age), NotAfter: now.AddDate(0, 0, c.left)}}}
		guardtest.Says(t, c.want, kubeadmguard.Certificates(rules(t).Kubeadm, "n", host, now))
	}
}

// etcd-io/etcd#20793
func TestEtcdHasAFloor(t *testing.T) {
	cat := rules(t)
	for _, c := range []struct {
		members  string
		external bool
		minor    int
		want     string
	}{
		{"3.5.21", false, 33, ""},
		{"3.5.37 3.5.21", false, 34, "block [etcd-one-way] etcd: kubeadm would take it from 3.5.21 to 3.6"},
		{"3.5.37", false, 34, "warn [etcd-one-way] etcd: kubeadm takes it from 3.5.37 to 3.6"},
		{"3.6.5 3.5.21", false, 34, "warn [etcd-one-way]"},
		{"3.5.37", false, 37, "refuse [etcd-one-way]"},
		{"3.5.16", true, 34, "warn [etcd-one-way] etcd: etcd 3.5.16 is external"},
	} {
		etcd := cluster.Etcd{External: c.external}
		for member := range strings.FieldsSeq(c.members) {
			etcd.Members = append(etcd.Members, cluster.Member{Version: version.MustParse(member)})
		}
		guardtest.Says(t, c.want, kubeadmguard.Etcd(cat.Etcd, etcd, cat.Kubeadm.At(version.Line{Major: 1, Minor: c.minor}).Etcd))
	}
}
