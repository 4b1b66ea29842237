// Command program is the root Pulumi program: stack config in, ordered resources out.
//
// Pulumi compiles it for every preview, so it imports nothing of the provider.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/common/constant"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hop-cluster/hop/internal/spec/wiring"
	"github.com/hop-cluster/hop/program/reinstall"
)

func main() {
	// pulumi.Run would end each refusal with "an unhandled error occurred", and bury the message that matters.
	told := false
	err := pulumi.RunErr(func(ctx *pulumi.Context) error {
		err := run(ctx)
		told = err != nil && ctx.Log.Error(err.Error(), nil) == nil
		return err
	})
	if err == nil {
		return
	}
	// The engine hangs up once a step has failed, and has then said why.
	if !told && status.Code(err) != codes.Unavailable {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(constant.ExitStatusLoggedError)
}

func run(ctx *pulumi.Context) error {
	// Pulumi's own reader cannot list keys, so it misses a misspelt one.
	var all map[string]string
	if encoded := os.Getenv(pulumi.EnvConfig); encoded != "" {
		if err := json.Unmarshal([]byte(encoded), &all); err != nil {
			return fmt.Errorf("reading the stack config: %w", err)
		}
	}
	// An older language host does not name the project's folder. It runs the program in its own, which lies just below.
	config, err := wiring.Read(ctx, cmp.Or(ctx.RootDirectory(), ".."), all)
	if err != nil {
		return err
	}
	rule, err := config.ReinstallRule()
	if err != nil {
		return err
	}
	if err := reinstall.Guard(ctx, rule); err != nil {
		return err
	}
	outputs, err := config.Register(ctx, "")
	for name, output := range outputs {
		ctx.Export(name, output)
	}
	return err
}
