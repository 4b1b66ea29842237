// Command pulumi-resource-hop is the provider plugin. Pulumi starts it.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/hop-cluster/hop/provider"
)

func main() {
	if err := provider.New().Run(context.Background(), provider.Name, provider.Version); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
