package kubelet

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"sigs.k8s.io/yaml"
)

// Exec is a command that a client runs in a pod.
type Exec struct {
	Pod       *corev1.Pod
	Container string
	Command   []string
}

// Answer is what a command does.
type Answer struct {
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	ExitCode int    `json:"exitCode"`
}

// Script answers a command, or returns nil to leave it to older scripts and then to ExecAnnotation.
type Script = func(Exec) *Answer

// OnExec adds a script. A command that nothing answers fails with status 127.
func (f *Fleet) OnExec(script Script) (remove func()) { return f.scripts.Add(script) }

func (f *Fleet) answer(exec Exec) Answer {
	for _, script := range f.scripts.All() {
		if answer := script(exec); answer != nil {
			return *answer
		}
	}
	var scripted []struct {
		Command string `json:"command"`
		Answer
	}
	if err := yaml.UnmarshalStrict([]byte(exec.Pod.Annotations[ExecAnnotation]), &scripted); err != nil {
		return Answer{Stderr: fmt.Sprintf("annotation %s: %v\n", ExecAnnotation, err), ExitCode: 126}
	}
	line := strings.Join(exec.Command, " ")
	for _, s := range scripted {
		if strings.Contains(line, s.Command) {
			return s.Answer
		}
	}
	return Answer{Stderr: fmt.Sprintf("the lab runs no containers, and has no answer for %q\n", line), ExitCode: 127}
}

func (f *Fleet) route(addr netip.AddrPort) http.Handler {
	if addr.Port() != port {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, k := range f.kubelets {
		if k.up && slices.Contains(k.node.Addresses, addr.Addr()) {
			mux := http.NewServeMux()
			mux.Handle("/containerLogs/{namespace}/{pod}/{container}", k.withPod(serveLogs))
			mux.Handle("/exec/{namespace}/{pod}/{container}", k.withPod(f.serveExec))
			return mux
		}
	}
	return nil
}

func (k *Kubelet) withPod(serve func(http.ResponseWriter, *http.Request, *corev1.Pod, assessment)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		key := r.PathValue("namespace") + "/" + r.PathValue("pod")
		pod := k.fleet.pod(key)
		if pod == nil {
			http.Error(w, "pod does not exist", http.StatusNotFound)
			return
		}
		k.fleet.mu.Lock()
		var a assessment
		if s := k.statics[key]; s != nil {
			a = k.assess(s.pod, &s.run)
		} else {
			a = k.assess(pod, k.runOf(pod))
		}
		k.fleet.mu.Unlock()
		serve(w, r, pod, a)
	}
}

func serveLogs(w http.ResponseWriter, r *http.Request, pod *corev1.Pod, a assessment) {
	if a.state == starting {
		message := fmt.Sprintf("container %q in pod %q is waiting to start: ContainerCreating", r.PathValue("container"), pod.Name)
		http.Error(w, message, http.StatusBadRequest)
		return
	}
	_, _ = io.WriteString(w, a.logs)
}

func (f *Fleet) serveExec(w http.ResponseWriter, r *http.Request, pod *corev1.Pod, a assessment) {
	if a.state != ready && a.state != unready {
		http.Error(w, fmt.Sprintf("container not found (%q)", r.PathValue("container")), http.StatusInternalServerError)
		return
	}
	conn, streams := acceptStreams(w, r)
	if streams == nil {
		return
	}
	defer conn.Close()

	answer := f.answer(Exec{Pod: pod, Container: r.PathValue("container"), Command: r.URL.Query()[corev1.ExecCommandParam]})
	status := metav1.Status{Status: metav1.StatusSuccess}
	if answer.ExitCode != 0 {
		status = metav1.Status{
			Status: metav1.StatusFailure, Reason: remotecommand.NonZeroExitCodeReason,
			Message: fmt.Sprintf("command terminated with exit code %d", answer.ExitCode),
			Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{
				{Type: remotecommand.ExitCodeCauseType, Message: strconv.Itoa(answer.ExitCode)},
			}},
		}
	}
	for kind, text := range map[string]string{corev1.StreamTypeStdout: answer.Stdout, corev1.StreamTypeStderr: answer.Stderr} {
		if stream := streams[kind]; stream != nil {
			_, _ = io.WriteString(stream, text)
			stream.Close()
		}
	}
	_ = json.NewEncoder(streams[corev1.StreamTypeError]).Encode(status)
	streams[corev1.StreamTypeError].Close()
	<-conn.CloseChan() // Closing first would reset streams that the client has yet to read.
}

// acceptStreams upgrades a request, and waits for the client to open the streams that it asked for.
func acceptStreams(w http.ResponseWriter, r *http.Request) (httpstream.Connection, map[string]httpstream.Stream) {
	if _, err := httpstream.Handshake(r, w, []string{remotecommand.StreamProtocolV4Name}); err != nil {
		return nil, nil
	}
	expected := 1
	for _, param := range []string{corev1.ExecStdinParam, corev1.ExecStdoutParam, corev1.ExecStderrParam, corev1.ExecTTYParam} {
		if r.URL.Query().Get(param) == "1" {
			expected++
		}
	}
	opened := make(chan httpstream.Stream, expected)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			opened <- stream
			_, _ = io.Copy(io.Discard, stream)
		}()
		return nil
	})
	if conn == nil {
		return nil, nil
	}
	streams := map[string]httpstream.Stream{}
	for range expected {
		select {
		case stream := <-opened:
			streams[stream.Headers().Get(corev1.StreamType)] = stream
		case <-conn.CloseChan():
			return nil, nil
		}
	}
	return conn, streams
}
