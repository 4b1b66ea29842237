package workloads

import (
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DeniedLabel makes every webhook in the lab refuse to admit an object.
const DeniedLabel = "lab.hop/denied"

// route answers for a Service that has a ready endpoint, and for a ready pod.
func (w *Workloads) route(addr netip.AddrPort) http.Handler {
	ip := addr.Addr().String()
	service := slices.ContainsFunc(all[corev1.Service](w, services), func(s *corev1.Service) bool {
		return s.Spec.ClusterIP == ip && w.backed(s.Namespace, s.Name)
	})
	if service || slices.ContainsFunc(all[corev1.Pod](w, pods), func(pod *corev1.Pod) bool {
		return pod.Status.PodIP == ip && !pod.Spec.HostNetwork && serving(pod)
	}) {
		return http.HandlerFunc(w.serve)
	}
	return nil
}

// backed reports whether a Service has a ready endpoint whose pod still serves.
func (w *Workloads) backed(namespace, service string) bool {
	return slices.ContainsFunc(all[discoveryv1.EndpointSlice](w, endpointSlices), func(slice *discoveryv1.EndpointSlice) bool {
		return belongs(slice, namespace, service) && slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool {
			return endpointReady(e) && (e.TargetRef == nil || serving(one[corev1.Pod](w, pods, namespace, e.TargetRef.Name)))
		})
	})
}

func belongs(slice *discoveryv1.EndpointSlice, namespace, service string) bool {
	return slice.Namespace == namespace && slice.Labels[discoveryv1.LabelServiceName] == service
}

func endpointReady(e discoveryv1.Endpoint) bool {
	return e.Conditions.Ready == nil || *e.Conditions.Ready
}

// Answer has every Service and pod answer in the test's own way, for a pattern as http.ServeMux takes it.
func (w *Workloads) Answer(pattern string, handler http.HandlerFunc) {
	w.answers.Handle(pattern, handler)
}

func (w *Workloads) serve(rw http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	switch handler, scripted := w.answers.Handler(r); {
	case scripted != "":
		handler.ServeHTTP(rw, r)
	case strings.HasPrefix(r.URL.Path, "/apis") || strings.HasPrefix(r.URL.Path, "/openapi"):
		w.serveMetrics(rw, r)
	case r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&review) == nil && review.Request != nil:
		reply(rw, admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: admit(review.Request)})
	default:
		_, _ = io.WriteString(rw, "ok\n")
	}
}

func admit(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	var object metav1.PartialObjectMetadata
	_ = json.Unmarshal(request.Object.Raw, &object) // A deletion brings no object.
	if _, denied := object.Labels[DeniedLabel]; denied {
		return &admissionv1.AdmissionResponse{UID: request.UID, Result: &metav1.Status{Message: "the label " + DeniedLabel + " is forbidden"}}
	}
	return &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
}

func reply(rw http.ResponseWriter, body any) {
	rw.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(rw).Encode(body)
}

// injectCA does what Kyverno and cert-manager do for their own webhooks.
func (p *pass) injectCA() {
	inject := func(config *registrationv1.WebhookClientConfig) bool {
		if config.Service == nil || len(config.CABundle) > 0 {
			return false
		}
		config.CABundle = p.plane.CA()
		return true
	}
	client := p.plane.Client().AdmissionregistrationV1()
	for _, c := range all[registrationv1.ValidatingWebhookConfiguration](p.Workloads, validatingWebhooks) {
		c, changed := c.DeepCopy(), false
		for i := range c.Webhooks {
			changed = inject(&c.Webhooks[i].ClientConfig) || changed
		}
		if changed {
			_, err := client.ValidatingWebhookConfigurations().Update(p.ctx, c, metav1.UpdateOptions{})
			p.fail(err)
		}
	}
	for _, c := range all[registrationv1.MutatingWebhookConfiguration](p.Workloads, mutatingWebhooks) {
		c, changed := c.DeepCopy(), false
		for i := range c.Webhooks {
			changed = inject(&c.Webhooks[i].ClientConfig) || changed
		}
		if changed {
			_, err := client.MutatingWebhookConfigurations().Update(p.ctx, c, metav1.UpdateOptions{})
			p.fail(err)
		}
	}
}
