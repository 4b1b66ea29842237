package fake

import (
	"context"
	"net/http"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	typedadmissionv1 "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	typedpolicyv1 "k8s.io/client-go/kubernetes/typed/policy/v1"
	"k8s.io/client-go/rest"
)

// The kinds of which the cluster has no objects.

func (core) Secrets(string) typedcorev1.SecretInterface               { return secrets{} }
func (core) Services(string) typedcorev1.ServiceInterface             { return services{} }
func (core) PersistentVolumes() typedcorev1.PersistentVolumeInterface { return volumes{} }
func (core) Events(string) typedcorev1.EventInterface                 { return events{} }
func (apps) StatefulSets(string) typedappsv1.StatefulSetInterface     { return statefulSets{} }
func (api) PolicyV1() typedpolicyv1.PolicyV1Interface                 { return policies{} }
func (api) AdmissionregistrationV1() typedadmissionv1.AdmissionregistrationV1Interface {
	return admission{}
}

type policies struct {
	typedpolicyv1.PolicyV1Interface
}

func (policies) PodDisruptionBudgets(string) typedpolicyv1.PodDisruptionBudgetInterface {
	return budgets{}
}

type admission struct {
	typedadmissionv1.AdmissionregistrationV1Interface
}

func (admission) ValidatingWebhookConfigurations() typedadmissionv1.ValidatingWebhookConfigurationInterface {
	return validating{}
}

func (admission) MutatingWebhookConfigurations() typedadmissionv1.MutatingWebhookConfigurationInterface {
	return mutating{}
}

type events struct{ typedcorev1.EventInterface }

func (events) Create(_ context.Context, e *corev1.Event, _ metav1.CreateOptions) (*corev1.Event, error) {
	return e, nil
}

type secrets struct{ typedcorev1.SecretInterface }

func (secrets) Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error) {
	return &corev1.Secret{}, nil
}

// List has one Secret, which no selector matches.
func (secrets) List(_ context.Context, options metav1.ListOptions) (*corev1.SecretList, error) {
	if options.LabelSelector+options.FieldSelector == "" {
		return &corev1.SecretList{Items: make([]corev1.Secret, 1)}, nil
	}
	return &corev1.SecretList{}, nil
}

type services struct{ typedcorev1.ServiceInterface }

func (services) List(context.Context, metav1.ListOptions) (*corev1.ServiceList, error) {
	return &corev1.ServiceList{}, nil
}

type volumes struct {
	typedcorev1.PersistentVolumeInterface
}

func (volumes) List(context.Context, metav1.ListOptions) (*corev1.PersistentVolumeList, error) {
	return &corev1.PersistentVolumeList{}, nil
}

type budgets struct {
	typedpolicyv1.PodDisruptionBudgetInterface
}

func (budgets) List(context.Context, metav1.ListOptions) (*policyv1.PodDisruptionBudgetList, error) {
	return &policyv1.PodDisruptionBudgetList{}, nil
}

type validating struct {
	typedadmissionv1.ValidatingWebhookConfigurationInterface
}

func (validating) List(context.Context, metav1.ListOptions) (*admissionv1.ValidatingWebhookConfigurationList, error) {
	return &admissionv1.ValidatingWebhookConfigurationList{}, nil
}

type mutating struct {
	typedadmissionv1.MutatingWebhookConfigurationInterface
}

func (mutating) List(context.Context, metav1.ListOptions) (*admissionv1.MutatingWebhookConfigurationList, error) {
	return &admissionv1.MutatingWebhookConfigurationList{}, nil
}

type statefulSets struct {
	typedappsv1.StatefulSetInterface
}

func (statefulSets) List(context.Context, metav1.ListOptions) (*appsv1.StatefulSetList, error) {
	return &appsv1.StatefulSetList{}, nil
}

// metrics is all that goes over HTTP. No API server can be reached by itself, as behind a load balancer.
type metrics struct{}

func (metrics) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Path != "/metrics" {
		return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

var (
	restConfig  = &rest.Config{Host: "http://cluster.invalid", Transport: metrics{}, QPS: -1}
	apiMetadata = memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(restConfig))
)

// noKinds is a mapper that knows no custom resource.
type noKinds struct{ meta.ResettableRESTMapper }

func (noKinds) ResourceFor(schema.GroupVersionResource) (schema.GroupVersionResource, error) {
	return schema.GroupVersionResource{}, &meta.NoResourceMatchError{}
}

func (noKinds) RESTMappings(schema.GroupKind, ...string) ([]*meta.RESTMapping, error) {
	return nil, &meta.NoKindMatchError{}
}

func (configMaps) List(context.Context, metav1.ListOptions) (*corev1.ConfigMapList, error) {
	return &corev1.ConfigMapList{}, nil
}
