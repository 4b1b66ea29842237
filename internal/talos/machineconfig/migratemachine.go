package machineconfig

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// alwaysOn takes a switch that the document has no way to turn off.
func (d *draft) alwaysOn(path string) {
	if on := d.take(path); !isTrue(on) && (on != nil || !d.file.Patch) {
		d.hold("%s acts as if %s were true; set that first", d.section.kinds[0], path)
	}
}

// notMerged holds a patch's field that Talos merges into the base's, and whose document it would replace.
func (d *draft) notMerged(path string) {
	if d.file.Patch && d.peek(path) != nil {
		d.hold("a patch adds to %s, and its document would replace what is there", path)
	}
}

// only names the fields of a legacy item beyond those that have a home.
func (d *draft) only(item *yaml.Node, label, known string) {
	if item != nil && !isNull(item) && !isMapping(item) {
		d.hold("%s is not a mapping", label)
	}
	for key, value := range entries(item) {
		if !slices.Contains(strings.Fields(known), key.Value) && canonical(key.Value, value, typed) != nil {
			d.hold("%s.%s has no new home", label, key.Value)
		}
	}
}

// takeList is take for a field that must be a list.
func (d *draft) takeList(path string) []*yaml.Node {
	node := d.take(path)
	if node != nil && !isList(node) {
		d.hold("%s is not a list", path)
	}
	return items(node)
}

func (d *draft) install() {
	d.alwaysOn("machine.install.grubUseUKICmdline")
	d.take("machine.install.bootloader") // Talos ignores it.
	disk, selector := d.take("machine.install.disk"), d.take("machine.install.diskSelector")
	d.only(selector, "machine.install.diskSelector", "size model serial modalias uuid wwid type busPath")
	match, source := diskMatch(d.peek("machine.install")), disk
	switch {
	case match == "":
		return
	case canonical("", selector, typed) != nil:
		match, source = match+" && "+strings.Join(selectorConditions, " && "), selector
	case strings.HasPrefix(text(disk), "/dev/disk/"):
		match = strings.TrimPrefix(match, "disk.dev_path == ") + " in disk.symlinks"
	}
	if strings.ContainsAny(text(disk), "${") {
		d.hold("the disk is a placeholder, and may be filled in with a path or a link")
	}
	d.put(unnamed(diskFoundation.moved.kind), onLineOf(source, scalar(match)), append(slices.Clip(diskFoundation.moved.path), "match")...)
}

func (d *draft) diskEncryption() {
	for _, volume := range []string{"STATE", "EPHEMERAL"} {
		d.put(documentID{"VolumeConfig", volume}, d.take("machine.systemDiskEncryption."+strings.ToLower(volume)), "encryption")
	}
}

// namedItems makes a document of each item in the section's lists.
func (d *draft) namedItems() {
	for _, s := range namedLists {
		if !slices.Contains(d.section.kinds, s.moved.kind) {
			continue
		}
		node := d.cut(s.legacy.path)
		list := items(node)
		if node != nil && !isList(node) {
			d.homeless(s.legacy, node)
		}
		if s.moved.kind == "KubeAuthorizerConfig" && !d.file.Patch {
			list = withBuiltinAuthorizers(list)
		}
		for _, item := range list {
			if deletes(item) && get(item, "name") == nil {
				d.holdDeletion(s.legacy.String())
			}
			d.putNamed(documentID{s.moved.kind, text(item, "name")}, item)
		}
	}
}

// managedInEtc are the files and folders that EtcFileConfig may not name.
var managedInEtc = strings.Fields(`resolv.conf hosts machine-id extensions.yaml localtime os-release xattr.conf
	apparmor.d apparmor ca-certificates cni cri iscsi kubernetes lvm nvme pki selinux ssl`)

func (d *draft) machineFiles() {
	for _, file := range d.takeList("machine.files") {
		d.only(file, fileField(file), "op path content permissions")
		name, inEtc := strings.CutPrefix(text(file, "path"), "/etc/")
		top, _, _ := strings.Cut(name, "/")
		switch {
		case text(file, "path") == criCustomization:
			// Talos keeps the name "customization" for the legacy file.
			d.putNamed(documentID{"CRICustomizationConfig", "custom"}, get(file, "content"), "content")
		case inEtc && text(file, "op") != "append" && !slices.Contains(managedInEtc, top):
			id := documentID{"EtcFileConfig", name}
			d.putNamed(id, get(file, "permissions"), "mode")
			d.put(id, get(file, "content"), "contents")
		default:
			d.hold("%s has no new home", fileField(file))
		}
	}
}

func (d *draft) registries() {
	for host, mirror := range entries(d.take("machine.registries.mirrors")) {
		id := documentID{"RegistryMirrorConfig", host.Value}
		d.only(mirror, "machine.registries.mirrors."+showText(host.Value), "endpoints overridePath skipFallback")
		endpoints := eachAs(get(mirror, "endpoints"), "url")
		for i, endpoint := range endpoints.Content {
			if override := get(mirror, "overridePath"); isTrue(override) {
				endpoints.Content[i] = with(endpoint, []string{"overridePath"}, override)
			}
		}
		if get(mirror, "overridePath") != nil && len(endpoints.Content) == 0 {
			d.hold("overridePath now belongs to each endpoint, and the file has none for %s", showText(host.Value))
		}
		d.putNamed(id, with(with(nil, []string{"name"}, host), []string{"endpoints"}, endpoints))
		d.put(id, get(mirror, "skipFallback"), "skipFallback")
	}
	for host, registry := range entries(d.take("machine.registries.config")) {
		label := "machine.registries.config." + showText(host.Value)
		d.only(registry, label, "auth tls")
		d.put(documentID{"RegistryAuthConfig", host.Value}, get(registry, "auth"))
		id, tls := documentID{"RegistryTLSConfig", host.Value}, get(registry, "tls")
		d.only(tls, label+".tls", "clientIdentity ca insecureSkipVerify")
		d.put(id, d.pem(get(tls, "clientIdentity", "crt"), label+".tls.clientIdentity.crt"), "clientIdentity", "cert")
		d.put(id, d.pem(get(tls, "clientIdentity", "key"), label+".tls.clientIdentity.key"), "clientIdentity", "key")
		d.put(id, d.pem(get(tls, "ca"), label+".tls.ca"), "ca")
		d.put(id, get(tls, "insecureSkipVerify"), "insecureSkipVerify")
	}
}
