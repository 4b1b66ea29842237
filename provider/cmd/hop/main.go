// Command hop is the provider plugin when Pulumi starts it, under the name pulumi-resource-hop. Under any other name it
// does what Pulumi's own commands cannot, such as adopt a cluster, walk a route or restore a backup.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/hop-cluster/hop/internal/cli/command"
	"github.com/hop-cluster/hop/provider"
)

func main() {
	// client-go would print each request that a restarting API server cuts short.
	klog.SetLogger(klog.Logger{})
	if strings.HasPrefix(filepath.Base(os.Args[0]), "pulumi-resource-") {
		if err := provider.New().Run(context.Background(), provider.Name, provider.Version); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	// Signals stay caught to the end, so that hop outlives a Pulumi that is still cleaning up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := command.Main(ctx, provider.Version, os.Args[1:], command.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
	stop()
	os.Exit(status)
}
