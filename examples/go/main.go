// Command go upgrades Talos and Kubernetes through hop's Go SDK.
package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/hop-cluster/hop/program/reinstall"
	"github.com/hop-cluster/hop/schema/go/hop"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		// First of all: from here on, no other provider's resource in this stack can reinstall a node.
		if err := reinstall.Guard(ctx, reinstall.Rule{}); err != nil {
			return err
		}

		talos, err := hop.NewTalosVersion(ctx, "talos", &hop.TalosVersionArgs{
			TargetVersion: pulumi.String(config.Require(ctx, "talosVersion")),
			Rollout:       hop.RolloutArgs{Order: hop.OrderWorkersFirst},
			Checks: hop.CheckArray{hop.CheckArgs{
				Name: pulumi.String("dns"),
				Object: hop.ObjectCheckArgs{
					ApiVersion: pulumi.String("apps/v1"),
					Kind:       pulumi.String("Deployment"),
					Namespace:  pulumi.String("kube-system"),
					Name:       pulumi.String("coredns"),
					Expression: pulumi.String("object.status.readyReplicas >= 1"),
				},
			}},
		})
		if err != nil {
			return err
		}

		kubernetes, err := hop.NewKubernetesVersion(ctx, "kubernetes", &hop.KubernetesVersionArgs{
			TargetVersion: pulumi.String(config.Require(ctx, "kubeVersion")),
			// Kubernetes waits for Talos, and its preview is judged against the Talos version above.
			Planned: pulumi.StringMap{"talos": talos.TargetVersion},
		})
		if err != nil {
			return err
		}

		ctx.Export("talosVersion", talos.CurrentVersion)
		ctx.Export("kubeVersion", kubernetes.CurrentVersion)
		return nil
	})
}
