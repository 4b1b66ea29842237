package supply

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hop-cluster/hop/tests/lab/rig/parts"
)

// The files in the folder of a built package.
const (
	DebFile = "package.deb"
	// EntryFile is the package's entry in a repository's index, without the field Filename.
	EntryFile = "entry"
)

// Package describes a Debian package.
type Package struct {
	Name, Version string
	// Fields are more lines of the control file, such as "Depends: libc6".
	Fields []string
	// Files are executable, and Conffiles are not. Both map absolute paths to contents.
	Files, Conffiles map[string]string
	// Scripts maps names such as postinst to shell scripts, without their first line.
	Scripts map[string]string
}

// Build writes DebFile and EntryFile. What the tree holds in its folder "content" goes into the package too.
func (p Package) Build(t *parts.Tree) {
	control := fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: amd64\nMaintainer: The lab <lab@example.com>\nDescription: %[1]s for the lab\n", p.Name, p.Version)
	for _, field := range p.Fields {
		control += field + "\n"
	}
	t.WriteMode("content/DEBIAN/control", []byte(control), 0o644)
	for path, content := range p.Files {
		t.Write("content"+path, []byte(content))
	}
	var conffiles []byte
	for path, content := range p.Conffiles {
		t.WriteMode("content"+path, []byte(content), 0o644)
		conffiles = fmt.Appendln(conffiles, path)
	}
	t.WriteMode("content/DEBIAN/conffiles", conffiles, 0o644)
	for name, script := range p.Scripts {
		t.Write("content/DEBIAN/"+name, []byte("#!/bin/sh\nset -e\n"+script+"\n"))
	}
	// Compressing a kubelet takes a minute.
	t.Run("dpkg-deb", "--root-owner-group", "-Znone", "--build", "content", DebFile)
	t.Remove("content")
	deb, err := os.ReadFile(t.Path(DebFile))
	t.Do(func() error { return err })
	t.WriteMode(EntryFile, fmt.Appendf(nil, "%sSize: %d\nSHA256: %x\n", control, len(deb), sha256.Sum256(deb)), 0o644)
}

// PackageVersion is how pkgs.k8s.io writes a version of Kubernetes.
func PackageVersion(version string) string { return strings.TrimPrefix(version, "v") + "-1.1" }

// Deb returns the folder of the built package of one of Programs. Its paths are those of pkgs.k8s.io's package.
func (s *Store) Deb(ctx context.Context, version, program string) (string, error) {
	return s.Once(ctx, "deb-"+program+"-"+version, func(t *parts.Tree) {
		p := Package{Name: program, Version: PackageVersion(version)}
		addUnit := func(path string) {
			content, err := recipe.ReadFile("files/" + filepath.Base(path))
			t.Do(func() error { return err })
			t.WriteMode("content/usr/lib/systemd/system/"+path, content, 0o644)
		}
		switch program {
		case "kubeadm":
			addUnit("kubelet.service.d/10-kubeadm.conf")
		case "kubelet":
			addUnit("kubelet.service")
			t.Mkdir("content/etc/kubernetes/manifests")
			p.Fields = []string{"Depends: iptables, mount, conntrack, ethtool"}
			p.Conffiles = map[string]string{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=\n"}
		}
		t.Copy("content/usr/bin/"+program, s.Binary(version, program))
		t.Run("chmod", "755", "content/usr/bin/"+program)
		p.Build(t)
	})
}
