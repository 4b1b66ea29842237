// Command hosted registers the resources that its config lists, behind the reinstall guard.
package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/hop-cluster/hop/program/reinstall"
)

type entry struct {
	Type, Image, Note   string
	DeleteFirst, Retain bool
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
			options := []pulumi.ResourceOption{pulumi.DeleteBeforeReplace(e.DeleteFirst), pulumi.RetainOnDelete(e.Retain)}
			if err := ctx.RegisterResource(e.Type, name, inputs, &pulumi.CustomResourceState{}, options...); err != nil {
				return err
			}
		}
		return nil
	})
}
