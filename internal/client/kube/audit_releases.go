package kube

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

const (
	currentReleases = "owner=helm,status notin (superseded,uninstalled)"
	// maxRelease is far more than the megabyte that Helm can store unpacks to.
	maxRelease = 128 << 20
)

// revision is one of Helm's stored records.
type revision struct {
	number   int
	deployed bool
	encoded  []byte
}

// searchReleases reads the revision that each release's next upgrade would start from. Helm's own storage code is
// not used, because it skips what it cannot decode and unpacks every chart.
func (s *search) searchReleases(ctx context.Context) error {
	options := metav1.ListOptions{LabelSelector: currentReleases}
	secrets, err := List[corev1.Secret](ctx, s.Core.CoreV1().Secrets(metav1.NamespaceAll).List, options)
	if err != nil {
		return err
	}
	configMaps, err := List[corev1.ConfigMap](ctx, s.Core.CoreV1().ConfigMaps(metav1.NamespaceAll).List, options)
	if err != nil {
		return err
	}
	current := map[string]revision{}
	offer := func(object metav1.ObjectMeta, encoded []byte) {
		name := object.Namespace + "/" + object.Labels["name"]
		offered := revision{deployed: object.Labels["status"] == "deployed", encoded: encoded}
		offered.number, _ = strconv.Atoi(object.Labels["version"])
		known := current[name]
		if len(encoded) > 0 && ((offered.deployed && !known.deployed) || (offered.deployed == known.deployed && offered.number >= known.number)) {
			current[name] = offered
		}
	}
	for _, secret := range secrets {
		offer(secret.ObjectMeta, secret.Data["release"])
	}
	for _, configMap := range configMaps {
		offer(configMap.ObjectMeta, []byte(configMap.Data["release"]))
	}

	for name, release := range current {
		manifest, err := release.manifest()
		s.unread("Helm release "+name, err)
		for _, kind := range kindsIn(manifest, s.Gone) {
			s.found(kind, cluster.InRelease, name)
		}
	}
	return nil
}

var errUndecodable = errors.New("its stored record does not decode")

// manifest is all that the revision rendered, hooks included.
func (r revision) manifest() (string, error) {
	data, err := base64.StdEncoding.DecodeString(string(r.encoded))
	if err != nil {
		return "", errUndecodable
	}
	var text io.Reader = bytes.NewReader(data)
	// Helm's earliest records were not packed.
	if unpacked, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		text = io.LimitReader(unpacked, maxRelease)
	}
	var release struct {
		Manifest string
		Hooks    []struct{ Manifest string }
	}
	if json.NewDecoder(text).Decode(&release) != nil {
		return "", errUndecodable
	}
	for _, hook := range release.Hooks {
		release.Manifest += "\n---\n" + hook.Manifest
	}
	return release.Manifest, nil
}

var documentStart = regexp.MustCompile(`(?m)^---`)

// kindsIn lists those of the wanted kinds that a stream of YAML documents has an object of.
func kindsIn(manifest string, wanted []schema.GroupVersionKind) []schema.GroupVersionKind {
	// Most releases mention none, and need no parsing.
	if !slices.ContainsFunc(wanted, func(kind schema.GroupVersionKind) bool {
		return strings.Contains(manifest, kind.GroupVersion().String())
	}) {
		return nil
	}
	var found []schema.GroupVersionKind
	for _, document := range documentStart.Split(manifest, -1) {
		var object struct {
			metav1.TypeMeta
			Items []metav1.TypeMeta
		}
		// Helm has parsed each document, so one that fails here only has items that are no objects.
		_ = yaml.Unmarshal([]byte(document), &object)
		for _, each := range append(object.Items, object.TypeMeta) {
			if kind := each.GroupVersionKind(); slices.Contains(wanted, kind) && !slices.Contains(found, kind) {
				found = append(found, kind)
			}
		}
	}
	return found
}
