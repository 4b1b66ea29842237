package packagehop

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const simulation = `NOTE: This is only a simulation!
The following upgrades have been deferred due to phasing:
  ubuntu-pro-client
The following packages have been kept back:
  kubelet
4 upgraded, 1 newly installed, 2 to remove and 2 not upgraded.
Remv oldtool [1.0-1] [other:amd64 ]
Purg leftover [2:0.1]
Inst libc6 [2.39-0ubuntu8.3] (2.39-0ubuntu8.4 Ubuntu:24.04/noble-updates, Ubuntu:24.04/noble-security [amd64]) []
Conf libc6 (2.39-0ubuntu8.4 Ubuntu:24.04/noble-updates, Ubuntu:24.04/noble-security [amd64])
Inst libc6:i386 [2.39-0ubuntu8.3] (2.39-0ubuntu8.4 Ubuntu:24.04/noble-updates [i386]) [libc-bin:amd64 ]
Inst linux-image-6.8.0-51-generic (6.8.0-51.52 Ubuntu:24.04/noble-updates [amd64])
Inst openssh-server [1:9.2p1-2] (1:9.2p1-2+deb12u3 Debian-Security:12/stable-security [amd64])
Inst curl [7.88.1-10] (7.88.1-10+deb12u8~bpo1 mirror.example.com [amd64])
Conf half-installed (1.0 Debian:12.8/stable [all])
`

func TestParseSimulation(t *testing.T) {
	assert.Equal(t, []change{
		{"curl", "7.88.1-10", "7.88.1-10+deb12u8~bpo1", false},
		{"leftover", "2:0.1", "", false},
		{"libc6", "2.39-0ubuntu8.3", "2.39-0ubuntu8.4", true},
		{"libc6:i386", "2.39-0ubuntu8.3", "2.39-0ubuntu8.4", false},
		{"linux-image-6.8.0-51-generic", "", "6.8.0-51.52", false},
		{"oldtool", "1.0-1", "", false},
		{"openssh-server", "1:9.2p1-2", "1:9.2p1-2+deb12u3", true},
	}, parseSimulation(simulation))
	assert.Empty(t, parseSimulation("0 upgraded, 0 newly installed, 0 to remove and 0 not upgraded.\n"))
}

func TestPinsAreTheFirstHosts(t *testing.T) {
	p := pins{}
	p.add(map[string]string{"curl": "1", "phased": "1", "old": "1", "ahead": "2"}, []change{{name: "curl", from: "1", to: "2"}, {name: "old", from: "1"}})
	p.add(map[string]string{"curl": "1", "phased": "1", "ahead": "1", "own": "1"},
		[]change{{name: "curl", to: "3"}, {name: "phased", to: "2"}, {name: "ahead", to: "2"}, {name: "own", to: "5"}})
	assert.Equal(t, pins{"curl": {"2", true}, "phased": {"1", false}, "ahead": {"2", true}, "own": {"5", true}}, p)
	assert.Equal(t, p, parsePins(strings.Split(p.String(), "\n")))

	assert.True(t, p.allow([]change{{name: "curl", to: "2"}, {name: "new", to: "1"}, {name: "own", from: "1"}}))
	assert.False(t, p.allow([]change{{name: "curl", to: "3"}}), "a mirror that is ahead")
	assert.False(t, p.allow([]change{{name: "phased", to: "2"}}), "an update that the first host was not offered")
}

func TestPreferencesNeverPinKubernetesToAnotherHostsVersion(t *testing.T) {
	assert.Equal(t, `Package: kubeadm kubelet
Pin: release a=now
Pin-Priority: 990

Package: curl
Pin: version 2
Pin-Priority: 990

Package: kubeadm kubelet curl
Pin: version *
Pin-Priority: -1

`, pins{"curl": {"2", true}, "kubelet": {"1.35.2", false}}.preferences([]string{"kubeadm", "kubelet"}))
}
