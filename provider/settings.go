package provider

import (
	"context"
	"fmt"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/wiring"
)

// checkSettings never connects: a stack whose cluster is gone can still be destroyed.
func checkSettings(_ context.Context, req p.CheckRequest) (p.CheckResponse, error) {
	own := ownSettings(req.Inputs)
	for key := range own.AllStable {
		if wiring.IsKey(key) {
			return p.CheckResponse{Failures: failures([]string{fmt.Sprintf(`nothing reads "hop:%s"; write that key without "hop:"`, key)})}, nil
		}
	}
	checked, problems := spec.CheckConfig(own)
	for key, v := range req.Inputs.All {
		if _, isOwn := own.GetOk(key); !isOwn {
			checked = checked.Set(key, v)
		}
	}
	return p.CheckResponse{Inputs: checked, Failures: failures(problems)}, nil
}

// diffSettings never asks for a replacement. Credentials for another cluster are the business of `wrong-cluster`.
func diffSettings(_ context.Context, req p.DiffRequest) (p.DiffResponse, error) {
	return diffInputs(ownSettings(req.OldInputs), ownSettings(req.Inputs)), nil
}

// ownSettings leaves out what Pulumi adds to every provider's settings.
func ownSettings(settings property.Map) property.Map {
	for key := range settings.Keys() {
		if key == "version" || key == "pluginDownloadURL" || strings.HasPrefix(key, "__") {
			settings = settings.Delete(key)
		}
	}
	return settings
}
