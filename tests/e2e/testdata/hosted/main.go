// Command hosted registers the resources that its config lists, behind the reinstall guard.
package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/hop-cluster/hop/program/reinstall"
)

type entry struct {
	Type, Image, Note string
	DeleteFirst       bool
}

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		rule := reinstall.Rule{Hosts: []string{"ovh:Dedicated/server:Server"}}
		if err := config.GetObject(ctx, "allow", &rule.Allow); err != nil {
			return err
		}
		if err := reinstall.Guard(ctx, rule); err != nil {
			return err
		}

		var resources map[string]entry
		config.RequireObject(ctx, "resources", &resources)
		for name, e := range resources {
			inputs := pulumi.Map{"image": pulumi.String(e.Image), "note": pulumi.String(e.Note)}
			if err := ctx.RegisterResource(e.Type, name, inputs, &pulumi.CustomResourceState{}, pulumi.DeleteBeforeReplace(e.DeleteFirst)); err != nil {
				return err
			}
		}
		return nil
	})
}
