package machineconfig

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

func (d *draft) kubelet() {
	d.alwaysOn("machine.kubelet.disableManifestsDirectory")
	d.notMerged("machine.kubelet.credentialProviderConfig")
}

// node writes out the label and the taint that the legacy document gives a control plane unasked.
func (d *draft) node() {
	id := unnamed("KubeNodeConfig")
	schedulable := cmp.Or(d.take("cluster.allowSchedulingOnControlPlanes"), d.take("cluster.allowSchedulingOnMasters"))
	d.movePlainly()
	if d.worker() {
		return
	}
	if !d.file.Patch {
		d.put(id, scalar(""), "labels", controlPlaneRole)
	}
	switch taint := scalar("NoSchedule"); {
	case !d.file.Patch && !isTrue(schedulable):
		d.put(id, taint, "taints", controlPlaneRole)
	case d.file.Patch && schedulable != nil:
		if isTrue(schedulable) {
			taint = deletion()
		}
		d.put(id, onLineOf(schedulable, taint), "taints", controlPlaneRole)
		d.controlPlaneOnly = append(d.controlPlaneOnly, "KubeNodeConfig.taints")
	}
}

// feature takes the switch of a feature that is now on while its document is there. It reports whether that is so.
func (d *draft) feature(path string) bool {
	id := unnamed(d.section.kinds[0])
	switch enabled := d.take(path + ".enabled"); {
	case isTrue(enabled):
		d.document(id)
		return true
	case enabled == nil && d.file.Patch:
		d.take(path)
		d.hold("the patch does not say whether it is enabled, and its document would enable it")
	default:
		d.take(path)
		d.switchOff(id)
	}
	return false
}

func (d *draft) kubePrism() {
	const path = "machine.features.kubePrism"
	if !d.feature(path) || d.peek(path+".port") != nil {
		return
	}
	// The document has no default.
	d.put(unnamed("KubePrismConfig"), number(constants.DefaultKubePrismPort), "port")
}

func (d *draft) talosAPIAccess() { d.feature("machine.features.kubernetesTalosAPIAccess") }

// ownDocumentFlags begin the names of the flags that KubeAPIServerConfig rejects.
var ownDocumentFlags = strings.Fields("anonymous-auth oidc- authentication-config authorization-config authorization-mode authorization-webhook-")

func (d *draft) apiServer() {
	d.take("cluster.apiServer.disablePodSecurityPolicy") // Talos ignores it.
	for flag := range entries(d.peek("cluster.apiServer.extraArgs")) {
		if slices.ContainsFunc(ownDocumentFlags, func(prefix string) bool { return strings.HasPrefix(flag.Value, prefix) }) {
			d.hold("KubeAPIServerConfig rejects the flag %s, which takes a KubeAuthenticationConfig or KubeAuthorizerConfig", flag.Value)
		}
	}
	builtin := func(item *yaml.Node) bool { return text(item, "type") != "Webhook" }
	if d.file.Patch && slices.ContainsFunc(items(d.peek("cluster.apiServer.authorizationConfig")), builtin) {
		d.hold("a patch cannot put the documents of the Node and RBAC authorizers in another order")
	}
	if !d.file.Patch {
		d.document(unnamed("KubeAPIServerConfig"))
	}
	d.namedItems()
}

func (d *draft) proxy() {
	if canonical("", d.peek("cluster.proxy.extraArgs"), typed) != nil && !isTrue(d.peek("cluster.proxy.disabled")) {
		d.hold("KubeProxyConfig starts kube-proxy with a config file, beside which it ignores most of cluster.proxy.extraArgs")
	}
}

func (d *draft) clusterNetwork() {
	flannel := unnamed("KubeFlannelCNIConfig")
	switch name := text(d.take("cluster.network.cni.name")); {
	case d.worker():
		d.take("cluster.network.cni.flannel") // Only a control plane deploys it.
	case name == "flannel" && d.file.Patch:
		d.put(flannel, scalar(flannelBackend), "backendType")
		d.put(flannel, number(flannelPort), "backendPort")
	case name != "" && name != "flannel":
		d.switchOff(flannel)
	}
	d.externalManifests(d.takeList("cluster.network.cni.urls"))
	if !d.file.Patch {
		d.document(unnamed("KubeNetworkConfig"))
	}
}

func (d *draft) discovery() {
	id := documentID{"DiscoveryServiceConfig", "default"}
	const registries = "cluster.discovery.registries."
	enabled, endpoint := d.take("cluster.discovery.enabled"), d.take(registries+"service.endpoint")
	noService, noKubernetes := d.take(registries+"service.disabled"), d.take(registries+"kubernetes.disabled")
	switch {
	case enabled != nil && !isTrue(enabled) || enabled == nil && !d.file.Patch:
		d.switchOff(id)
	case !isTrue(noKubernetes) && (noKubernetes != nil || !d.file.Patch):
		d.hold("%skubernetes is on, and has no new home", registries)
	case isTrue(noService):
		d.switchOff(id)
	case endpoint != nil || enabled != nil:
		d.put(id, cmp.Or(endpoint, scalar(discoveryService)), "endpoint")
	}
}

func (d *draft) putManifest(id documentID, value *yaml.Node, path ...string) {
	if len(validation.IsDNS1123Subdomain(id.name)) > 0 {
		d.hold("%s needs a DNS name, which %q is not", id.kind, showText(id.name))
	}
	d.putNamed(id, value, path...)
}

func (d *draft) staticPods() {
	for _, pod := range d.takeList("machine.pods") {
		// Talos names a legacy pod in this way.
		name := cmp.Or(text(pod, "metadata", "namespace"), "default") + "-" + cmp.Or(text(pod, "metadata", "name"), "default")
		d.putManifest(documentID{"KubeStaticPodConfig", name}, pod, "pod")
	}
}

func (d *draft) inlineManifests() {
	for _, item := range d.takeList("cluster.inlineManifests") {
		d.only(item, "cluster.inlineManifests", "name contents")
		d.putManifest(documentID{"KubeInlineManifestConfig", text(item, "name")}, get(item, "contents"), "manifest")
	}
}

func (d *draft) extraManifests() {
	if d.take("cluster.extraManifestHeaders") != nil && d.peek("cluster.network.cni.urls") != nil {
		d.hold("cluster.network.cni.urls stays, and needs the headers")
	}
	d.externalManifests(d.takeList("cluster.extraManifests"))
}

var (
	// urlName leaves out the user and the query, which may hold a token.
	urlName   = regexp.MustCompile(`^https?://(?:[^/]*@)?([^?#]*)`)
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
)

func (d *draft) externalManifests(urls []*yaml.Node) {
	for _, f := range d.files {
		shares := f.Patch || d.file.Patch
		if shares && (len(urls) > 0 || f == d.file) && f.original.node(legacy("cluster", "extraManifestHeaders")) != nil {
			d.hold("cluster.extraManifestHeaders in %s is for the URLs of every file, and each document has its own", f.Name)
		}
	}
	for _, url := range urls {
		parts := urlName.FindStringSubmatch(url.Value)
		if parts == nil {
			d.hold("a manifest's URL begins with neither http:// nor https://")
			continue
		}
		// The whole path keeps the manifests of different patches apart.
		id := documentID{"KubeExternalManifestConfig", strings.Trim(notInName.ReplaceAllString(strings.ToLower(parts[1]), "-"), "-")}
		d.putManifest(id, url, "url")
		d.put(id, d.peek("cluster.extraManifestHeaders"), "headers")
	}
}

// keys moves the section's certificates and keys.
func (d *draft) keys() {
	for _, move := range plainMoves() {
		if move.moved.kind == d.section.kinds[0] {
			d.put(unnamed(move.moved.kind), d.takePEM(strings.Join(move.legacy.path, ".")), move.moved.path...)
		}
	}
}

func (d *draft) clusterCA() {
	var accepted []*yaml.Node
	// Without the key, a node issues nothing and only accepts the CA.
	if text(d.peek("cluster.ca.key")) == "" {
		accepted = append(accepted, d.takePEM("cluster.ca.crt"))
	}
	for _, item := range d.takeList("cluster.acceptedCAs") {
		accepted = append(accepted, d.pem(get(item, "crt"), "cluster.acceptedCAs"))
	}
	d.keys()
	if accepted = slices.DeleteFunc(accepted, isNull); len(accepted) > 0 {
		d.put(unnamed("KubeAPIServerCAConfig"), newList(accepted), "acceptedCAs")
	}
}

func (d *draft) serviceAccount() {
	for _, f := range d.files {
		if f.Patch && f.original.Identity().Endpoint != "" {
			d.hold("the issuer of tokens follows the endpoint that %s sets, and its document would not", f.Name)
		}
	}
	d.keys()
}

func (d *draft) endpoint() {
	if d.file.Patch && d.peek("cluster.controlPlane.endpoint") != nil {
		d.hold("the issuer of tokens follows the legacy endpoint, and would not follow this patch's document")
	}
	// Talos's validation misses the first, and it then cannot read the config.
	if !d.worker() {
		d.neededBy("cluster.serviceAccount")
	}
	d.neededBy("cluster.controlPlane.localAPIServerPort")
}

func (d *draft) etcdEncryption() {
	one := func(key string, value *yaml.Node) *yaml.Node { return with(nil, []string{key}, value) }
	var providers []*yaml.Node
	for _, key := range legacyEncryption {
		if secret := d.take("cluster." + key.field); text(secret) != "" {
			named := with(one("name", scalar(key.name)), []string{"secret"}, secret)
			providers = append(providers, one(key.provider, one("keys", newList([]*yaml.Node{named}))))
		}
	}
	if d.file.Patch {
		d.hold("a patch would add a second list of keys to the document")
	} else if len(providers) > 0 {
		// The last provider reads what was stored before there was a key.
		providers = append(providers, one("identity", newMapping()))
		group := with(one("resources", newList([]*yaml.Node{scalar("secrets")})), []string{"providers"}, newList(providers))
		d.put(unnamed("KubeEtcdEncryptionConfig"), newList([]*yaml.Node{group}), "config", "resources")
	}
}
