package gitops

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/client/checkout"
)

// checksum is that of sops in an object, or in a file that a generator has put into a Secret. It is empty if there is none.
func checksum(object *unstructured.Unstructured) string {
	if object == nil {
		return ""
	}
	if object.Object["sops"] != nil {
		sum, _, _ := unstructured.NestedString(object.Object, "sops", "mac")
		return cmp.Or(sum, "none")
	}
	if secrets.of(*object) {
		texts, _ := contents(object) // What cannot be decoded is reported where it is used.
		for key, text := range texts {
			if sums := checkout.Checksums(key + "=" + text); len(sums) > 0 {
				return sums[0]
			}
		}
	}
	return ""
}

func encrypted(object *unstructured.Unstructured) bool { return checksum(object) != "" }

// resealed reports whether an encrypted object of the pull request may differ from what the cluster was given.
func (b *build) resealed(ctx context.Context, object *unstructured.Unstructured) bool {
	sum := checksum(object)
	if sum == "" || b.repository == nil || b.repository.SealedIn(sum) == "" {
		return sum != ""
	}
	changes, known := b.reseals[sum]
	if !known {
		name := b.repository.SealedIn(sum)
		if changes = slices.Contains(b.changed, name); b.base == "" && b.touch(name) {
			changes = !b.wasApplied(ctx, object, name)
		}
		b.reseals[sum] = changes
	}
	return changes
}

// wasApplied reports whether an encrypted file is as in the commit that its Kustomization last applied.
func (b *build) wasApplied(ctx context.Context, object *unstructured.Unstructured, name string) bool {
	owners := b.present.live
	if id := builtBy(object.GetLabels()); id.Name != "" {
		owner := named(owners, kustomizations, id.Namespace, id.Name)
		if owner == nil {
			return false
		}
		owners = []unstructured.Unstructured{*owner}
	}
	read := b.applied(ctx, owners...)
	if read == nil {
		return false
	}
	text, _ := read(name) // A file that was not there has changed.
	return bytes.Contains(text, []byte(checksum(object)))
}

// applied reads the first commit that one of the owners last applied, and that the clone has. It is nil if there is none.
func (b *build) applied(ctx context.Context, owners ...unstructured.Unstructured) checkout.Reader {
	for _, owner := range owners {
		var revisions []string
		if app := (application{}); applications.of(owner) && decode(owner, &app) == nil {
			revisions = app.synced().revisions()
		}
		// An artifact's own revision is a digest, and that of its origin a commit.
		for _, field := range []string{"lastAppliedRevision", "lastAppliedOriginRevision"} {
			revision, _, _ := unstructured.NestedString(owner.Object, "status", field)
			revisions = append(revisions, revision[strings.LastIndexAny(revision, ":/")+1:])
		}
		for _, revision := range revisions {
			if read := b.repository.At(ctx, revision); read != nil {
				return read
			}
		}
	}
	return nil
}
