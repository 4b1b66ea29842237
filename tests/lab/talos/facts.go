package talos

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/google/uuid"
	"github.com/siderolabs/talos/pkg/machinery/extensions"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
)

const (
	diskSize   = 100 << 30
	memorySize = 32 << 30
)

// platform is the image's, if it names one: the kernel command line comes with the image.
func (b *boot) platform() string { return cmp.Or(b.image.Platform, b.node.machine.Platform) }

func (b *boot) cmdline() string {
	return strings.Join(slices.Concat([]string{"talos.platform=" + b.platform(), "init_on_alloc=1", "slab_nomerge", "pti=on"}, b.image.KernelArgs), " ")
}

func (b *boot) extensions() []extensions.Metadata {
	var all []extensions.Metadata
	for _, name := range b.image.Extensions {
		all = append(all, extensions.Metadata{Name: path.Base(name), Version: "v1.0.0", Author: "Sidero Labs"})
	}
	if id := b.image.Schematic; id != "" {
		all = append(all, extensions.Metadata{Name: "schematic", Version: id, Author: "Image Factory", ExtraInfo: b.image.SchematicYAML})
	}
	return all
}

// uuid is the machine's own, and the same on every boot.
func (n *Node) uuid() string {
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(n.cluster.Secrets.ClusterID()+n.Name())).String()
}

// publishMachine publishes what stays the same for a whole boot.
func (b *boot) publishMachine() {
	n := b.node
	machineType := config.NewMachineType()
	machineType.SetMachineType(b.config.Machine().Type())
	version := runtime.NewVersion()
	*version.TypedSpec() = runtime.VersionSpec{Name: "Talos", Version: b.image.Release.Tag}
	security := runtime.NewSecurityStateSpec(runtime.NamespaceName)
	*security.TypedSpec() = runtime.SecurityStateSpec{SecureBoot: n.machine.SecureBoot, BootedWithUKI: n.machine.SecureBoot}
	platform := runtime.NewPlatformMetadataSpec(runtime.NamespaceName, runtime.PlatformMetadataID)
	platform.TypedSpec().Platform = b.platform()
	cmdline := runtime.NewKernelCmdline()
	cmdline.TypedSpec().Cmdline = b.cmdline()
	system := hardware.NewSystemInformation(hardware.SystemInformationID)
	system.TypedSpec().UUID = n.uuid()
	identity := cluster.NewIdentity(cluster.NamespaceName, cluster.LocalIdentity)
	identity.TypedSpec().NodeID = n.uuid()
	nodename := k8s.NewNodename(k8s.NamespaceName, k8s.NodenameID)
	nodename.TypedSpec().Nodename = b.hostname
	hostname := network.NewHostnameStatus(network.NamespaceName, network.HostnameID)
	hostname.TypedSpec().Hostname = b.hostname
	nodeIP := k8s.NewNodeIP(k8s.NamespaceName, k8s.KubeletID)
	nodeIP.TypedSpec().Addresses = n.addresses()
	systemDisk := block.NewSystemDisk(block.NamespaceName, block.SystemDiskID)
	*systemDisk.TypedSpec() = block.SystemDiskSpec{DiskID: "sda", DevPath: "/dev/sda"}
	ephemeral := block.NewVolumeStatus(block.NamespaceName, "EPHEMERAL")
	*ephemeral.TypedSpec() = block.VolumeStatusSpec{Phase: block.VolumePhaseReady, Location: "/dev/sda6", MountLocation: "/dev/sda6"}
	ephemeral.TypedSpec().SetSize(diskSize)
	for _, r := range []resource.Resource{machineType, version, security, platform, cmdline, system, identity, nodename, hostname, nodeIP, systemDisk, ephemeral} {
		b.resources.put(r)
	}

	if n.ControlPlane() {
		data := block.NewVolumeStatus(block.NamespaceName, etcdVolume)
		*data.TypedSpec() = block.VolumeStatusSpec{Phase: block.VolumePhaseReady, Type: block.VolumeTypeDirectory}
		if n.machine.EtcdPartition {
			data.TypedSpec().Type, data.TypedSpec().Location = block.VolumeTypePartition, "/dev/sda7"
		}
		b.resources.put(data)
	}
	for _, id := range []string{network.NodeAddressCurrentID, network.NodeAddressRoutedID, network.NodeAddressDefaultID} {
		addresses := network.NewNodeAddress(network.NamespaceName, id)
		for _, address := range n.addresses() {
			if id != network.NodeAddressDefaultID || address.Is4() {
				addresses.TypedSpec().Addresses = append(addresses.TypedSpec().Addresses, netip.PrefixFrom(address, address.BitLen()))
			}
		}
		b.resources.put(addresses)
	}
	for i, metadata := range b.extensions() {
		extension := runtime.NewExtensionStatus(runtime.NamespaceName, strconv.Itoa(i))
		*extension.TypedSpec() = extensions.Layer{Image: fmt.Sprintf("%d.sqsh", i), Metadata: metadata}
		b.resources.put(extension)
	}
	if b.image.Release.HasDocuments() {
		b.resources.write(oneField(bootIDType, "boot-id", "bootID", b.id))
		if id := b.image.Schematic; id != "" {
			b.resources.write(oneField(schematicType, "image-factory-schematic", "schematicId", id))
		}
	}
}

func oneField(kind, id, name, value string) encoded {
	return encoded{
		md:    resource.NewMetadata(runtime.NamespaceName, kind, id, resource.VersionUndefined),
		proto: appendField(nil, 1, value),
		yaml:  fmt.Sprintf("%s: %q\n", name, value),
	}
}

// publishMeta reads META from the disk. It needs the node's lock.
func (b *boot) publishMeta() {
	var all []encoded
	for tag, value := range b.node.disk.meta {
		key := runtime.NewMetaKey(runtime.NamespaceName, runtime.MetaKeyTagToID(tag))
		key.TypedSpec().Value = value
		all = append(all, encode(key))
	}
	b.resources.replace(runtime.MetaKeyType, all)
}

// sysctls returns the kernel parameters that Talos has set. It needs the node's lock.
func (b *boot) sysctls() map[string]string {
	params := map[string]string{"net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1", "kernel.pid_max": "262144"}
	maps.Copy(params, b.config.Machine().Sysctls())
	return params
}

// publishSettings publishes what follows from the config at once. It needs the node's lock.
func (b *boot) publishSettings() {
	info := cluster.NewInfo()
	*info.TypedSpec() = cluster.InfoSpec{ClusterID: b.config.Cluster().ID(), ClusterName: b.config.Cluster().Name()}
	b.resources.put(info)

	hostDNS := network.NewHostDNSConfig(network.HostDNSConfigID)
	settings := b.config.Machine().Features().HostDNS()
	hostDNS.TypedSpec().Enabled = settings.Enabled()
	if settings.Enabled() && settings.ForwardKubeDNSToHost() {
		hostDNS.TypedSpec().ServiceHostDNSAddress = netip.MustParseAddr("169.254.116.108")
	}
	b.resources.put(hostDNS)

	var params []encoded
	for key, value := range b.sysctls() {
		param := runtime.NewKernelParamStatus(runtime.NamespaceName, "proc.sys."+key)
		*param.TypedSpec() = runtime.KernelParamStatusSpec{Current: value, Default: "0"}
		params = append(params, encode(param))
	}
	b.resources.replace(runtime.KernelParamStatusType, params)
}

// discover tells the discovery service about this boot, and learns of the other nodes. A node that is
// down stays listed, as it does for half an hour in a real cluster.
func (b *boot) discover() {
	var enabled bool
	member := cluster.NewMember(cluster.NamespaceName, b.hostname)
	b.locked(func() {
		enabled = b.config.Cluster().Discovery().Enabled()
		*member.TypedSpec() = cluster.MemberSpec{
			NodeID: b.node.uuid(), Addresses: b.node.addresses(), Hostname: b.hostname,
			MachineType: b.config.Machine().Type(), OperatingSystem: "Talos (" + b.image.Release.Tag + ")",
		}
	})
	if !enabled {
		return
	}
	c := b.cluster
	if b.node.ControlPlane() {
		member.TypedSpec().ControlPlane = &cluster.ControlPlane{APIServerPort: c.Plane.Port()}
	}
	announced := encode(member)

	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.members[b.node.Name()]
	c.members[b.node.Name()] = affiliate{announced, b.resources}
	for _, other := range c.members {
		b.resources.write(other.member)
		if old.state != nil && old.member.md.ID() != b.hostname {
			other.state.remove(cluster.NewMember(cluster.NamespaceName, old.member.md.ID()))
		}
		other.state.write(announced)
	}
}

// affiliate is a node's record in the discovery service, and where its view of the others goes.
type affiliate struct {
	member encoded
	state  *resources
}
