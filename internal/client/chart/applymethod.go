package chart

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"helm.sh/helm/v3/pkg/storage"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
)

// Helm 4 records in each revision how it was applied, and goes on in that way. Helm 3's library drops the field.
const (
	applyMethodField = "apply_method"
	serverSide       = "ssa"
	// recordKey is where a revision's Secret holds it.
	recordKey = "release"
)

func decodeRecord(record []byte) (fields map[string]json.RawMessage, err error) {
	text, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(record)))
	if err == nil {
		err = json.NewDecoder(text).Decode(&fields)
	}
	return fields, err
}

// applyMethod is empty for a record of Helm 3's.
func applyMethod(record []byte) (method string) {
	fields, _ := decodeRecord(record) // One that is not compressed is older than Helm 4.
	_ = json.Unmarshal(fields[applyMethodField], &method)
	return method
}

func setApplyMethod(secret *corev1.Secret, method string) error {
	fields, err := decodeRecord(secret.Data[recordKey])
	if err != nil {
		return err
	}
	fields[applyMethodField], _ = json.Marshal(method)
	var packed bytes.Buffer
	text := gzip.NewWriter(&packed)
	err = errors.Join(json.NewEncoder(text).Encode(fields), text.Close())
	secret.Data[recordKey] = base64.StdEncoding.AppendEncode(nil, packed.Bytes())
	return err
}

// keepingMethod is Helm's storage, in which a revision that is written again keeps its method.
type keepingMethod struct{ typedcorev1.SecretInterface }

func (k keepingMethod) Update(ctx context.Context, secret *corev1.Secret, options metav1.UpdateOptions) (*corev1.Secret, error) {
	was, err := k.Get(ctx, secret.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if method := applyMethod(was.Data[recordKey]); method != "" {
		if err := setApplyMethod(secret, method); err != nil {
			return nil, err
		}
	}
	return k.SecretInterface.Update(ctx, secret, options)
}

// passOnMethod gives the revision that hop has written the method of the one before. A server-side apply would conflict
// with the fields that hop has patched, so those are handed over first. If either fails, Helm goes on client-side, which works.
func (h *Helm) passOnMethod(r *Release, manifest string) {
	ctx, method := context.Background(), applyMethod(r.Base().record)
	if method == "" || method == serverSide && h.handOver(ctx, manifest) != nil {
		return
	}
	records := h.kube.Core.CoreV1().Secrets(h.namespace)
	written, err := records.Get(ctx, fmt.Sprintf("%s.%s.v%d", storage.HelmStorageType, r.Name, r.Last().Number+1), metav1.GetOptions{})
	if err == nil && setApplyMethod(written, method) == nil {
		_, _ = records.Update(ctx, written, metav1.UpdateOptions{})
	}
}

func (h *Helm) handOver(ctx context.Context, manifest string) error {
	objects, err := h.Objects(manifest)
	if err != nil {
		return err
	}
	for id, object := range objects {
		kind := object.GroupVersionKind()
		mapping, err := h.kube.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return err
		}
		resource := h.kube.Dynamic.Resource(mapping.Resource).Namespace(id.Namespace)
		// A controller writes a workload's status while it rolls.
		if err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			live, err := resource.Get(ctx, id.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, sets.New(fieldManager), fieldManager)
			if patch != nil {
				_, err = resource.Patch(ctx, id.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}
