package nodeconfig

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"strings"
	"text/template"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/encoder"
	"github.com/siderolabs/talos/pkg/machinery/config/generate"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
)

// Input is what `talosctl gen config` would be told.
type Input struct {
	Secrets *secrets.Bundle
	// Contract is the Talos minor to generate for.
	Contract     uint64
	ControlPlane bool
	ClusterName  string
	Endpoint     string
	APIPort      int
	// Kubernetes is empty to leave the images unpinned.
	Kubernetes              string
	InstallImage            string
	PodCIDR, ServiceCIDR    string
	Flannel                 bool
	ScheduleOnControlPlanes bool
}

//go:embed documents.yaml.tmpl
var documentsText string

var documentsTemplate = template.Must(template.New("documents").Funcs(template.FuncMap{
	"base64": base64.StdEncoding.EncodeToString,
	"pem": func(pem []byte) string {
		return "|\n        " + strings.ReplaceAll(strings.TrimSpace(string(pem)), "\n", "\n        ")
	},
}).Parse(documentsText))

// Generate returns a node's config.
func Generate(in Input) ([]byte, error) {
	if in.Contract >= 14 {
		var out bytes.Buffer
		err := documentsTemplate.Execute(&out, in)
		return out.Bytes(), err
	}

	options := []generate.Option{
		generate.WithSecretsBundle(in.Secrets),
		generate.WithVersionContract(&config.VersionContract{Major: 1, Minor: int(in.Contract)}),
		generate.WithLocalAPIServerPort(in.APIPort),
		generate.WithInstallDisk("/dev/sda"),
		generate.WithInstallImage(in.InstallImage),
		generate.WithAllowSchedulingOnControlPlanes(in.ScheduleOnControlPlanes),
	}
	if !in.Flannel {
		options = append(options, generate.WithClusterCNIConfig(&v1alpha1.CNIConfig{CNIName: "none"}))
	}
	input, err := generate.NewInput(in.ClusterName, in.Endpoint, strings.TrimPrefix(in.Kubernetes, "v"), options...)
	if err != nil {
		return nil, err
	}
	input.PodNet, input.ServiceNet = []string{in.PodCIDR}, []string{in.ServiceCIDR}
	machineType := machine.TypeWorker
	if in.ControlPlane {
		machineType = machine.TypeControlPlane
	}
	generated, err := input.Config(machineType)
	if err != nil {
		return nil, err
	}
	return generated.EncodeBytes(encoder.WithComments(encoder.CommentsDisabled))
}
