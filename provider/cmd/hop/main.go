// Command hop does what Pulumi's own commands cannot: adopt a cluster, plan and walk a route, report drift, and turn a
// preview into a review.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/hop-cluster/hop/provider"
	"github.com/hop-cluster/hop/provider/internal/cli/command"
)

func main() {
	// Signals stay caught to the end, so that hop outlives a Pulumi that is still cleaning up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := command.Main(ctx, provider.Version, os.Args[1:], command.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
	stop()
	os.Exit(status)
}
