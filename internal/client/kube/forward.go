package kube

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// DialPod connects to a port on a pod's own loopback, as `kubectl port-forward` does. Its error says that the API server
// or the kubelet does not forward. A port that is closed shows at the first read.
func (c *Client) DialPod(name string, port int) (net.Conn, error) {
	connection, err := c.forward(name)
	if err != nil {
		return nil, err
	}
	var data httpstream.Stream
	// The kubelet waits for both streams.
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		if headers.Set(corev1.StreamType, kind); err == nil {
			data, err = connection.CreateStream(headers)
		}
	}
	if err != nil {
		return nil, errors.Join(err, connection.Close())
	}
	near, far := net.Pipe()
	go func() {
		_, _ = io.Copy(far, data)
		_ = far.Close()
	}()
	go func() {
		_, _ = io.Copy(data, far)
		_ = connection.Close()
	}()
	return near, nil
}

// Forwards says why DialPod cannot work for the pods of the node that has a pod of this name.
func (c *Client) Forwards(name string) error {
	connection, err := c.forward(name)
	if err != nil {
		return err
	}
	return connection.Close()
}

func (c *Client) forward(name string) (httpstream.Connection, error) {
	config, err := c.ForStreams()
	if err != nil {
		return nil, err
	}
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	address := core.RESTClient().Post().Namespace(Namespace).Resource("pods").Name(name).SubResource("portforward").URL()
	client := &http.Client{Transport: transport, Timeout: readTimeout}
	connection, _, err := spdy.NewDialerForStreaming(upgrader, client, http.MethodPost, address).Dial("portforward.k8s.io")
	return connection, err
}
