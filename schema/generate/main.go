// Command generate writes schema/schema.json, the Go SDK and docs/reference.md from the provider's annotations.
// Run it in the root of the checkout, as `make schema` does.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	p "github.com/pulumi/pulumi-go-provider"
	gogen "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"

	"github.com/hop-cluster/hop/provider"
)

const (
	tool   = "make schema"
	sdkDir = "schema/go"
)

func main() {
	if err := write(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func write(ctx context.Context) error {
	if _, err := os.Stat("schema/generate"); err != nil {
		return errors.New("run it in the root of the checkout")
	}
	files, err := generate(ctx)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(sdkDir); err != nil {
		return err
	}
	for name, content := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, content, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// generate gives every generated file, by its path in the checkout.
func generate(ctx context.Context) (map[string][]byte, error) {
	spec, err := p.GetSchema(ctx, provider.Name, provider.Version, provider.New())
	if err != nil {
		return nil, err
	}
	encoded, err := json.MarshalIndent(spec, "", "  ")
	if err != nil {
		return nil, err
	}
	pkg, err := bind(spec)
	if err != nil {
		return nil, err
	}
	sdk, err := gogen.GeneratePackage(tool, pkg, nil)
	if err != nil {
		return nil, fmt.Errorf("generating the Go SDK: %w", err)
	}

	files := map[string][]byte{"schema/schema.json": append(encoded, '\n'), "docs/reference.md": reference(spec)}
	for name, content := range sdk {
		files[path.Join(sdkDir, name)] = content
	}
	return files, nil
}

// bind runs Pulumi's own validation of a schema, and takes its warnings for errors.
func bind(spec schema.PackageSpec) (*schema.Package, error) {
	pkg, diagnostics, err := schema.BindSpec(spec, schema.NewNullLoader(), schema.ValidationOptions{})
	if err == nil && len(diagnostics) > 0 {
		err = diagnostics
	}
	if err != nil {
		return nil, fmt.Errorf("the schema is not valid: %w", err)
	}
	return pkg, nil
}
