// Package reinstall stops other providers' resources from wiping a node or replacing the cluster's secrets.
//
// A version that feeds both an upgrade and a hosting provider's reinstall task turns a routine edit into a wiped
// disk. Guard makes such a step fail before its provider is called, also under `pulumi up --skip-preview`:
//
//	if err := reinstall.Guard(ctx, reinstall.Rule{}); err != nil {
//		return err
//	}
//
// It works through a stack transform that attaches resource hooks, which sets its limits:
//
//   - Call it first. A resource that is registered earlier can escape it.
//   - Delete hooks live in state, so removing a resource is guarded only after one `pulumi up` with the guard in place.
//   - From then on `pulumi destroy` needs --run-program, and the guarded resources in Rule.Allow.
//   - A hook cannot tell a host's replacement from a new host. Without a preview, Pulumi may create the replacement
//     before the guard refuses to delete the old host.
//
// `hop review` applies the same Rule to the preview of a program in any language.
package reinstall

import (
	"context"
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Guard makes every step that the rule refuses fail, in previews and updates. Call it before any resource.
func Guard(ctx *pulumi.Context, rule Rule) error {
	// State refers to delete hooks by name, so these names never change.
	hook := func(op string) (*pulumi.ResourceHook, error) {
		return ctx.RegisterResourceHook("hop-reinstall-"+op, func(step *pulumi.ResourceHookArgs) error {
			chart, _ := step.OldInputs["chart"].V.(string)
			return rule.JudgeStep(Step{Op: op, URN: string(step.URN), Chart: chart})
		}, &pulumi.ResourceHookOptions{OnDryRun: true})
	}
	onCreate, createErr := hook("create")
	onUpdate, updateErr := hook("update")
	onDelete, deleteErr := hook("delete")
	if err := errors.Join(createErr, updateErr, deleteErr); err != nil {
		return err
	}

	return ctx.RegisterResourceTransform(func(_ context.Context, resource *pulumi.ResourceTransformArgs) *pulumi.ResourceTransformResult {
		chart, _ := resource.Props["chart"].(pulumi.String)
		if !rule.watches(resource.Type, string(chart)) {
			return nil
		}
		var hooks pulumi.ResourceHookBinding
		if resource.Opts.Hooks != nil {
			hooks = *resource.Opts.Hooks
		}
		// The guard goes first, so that a refused step runs none of the program's own hooks.
		hooks.BeforeCreate = append([]*pulumi.ResourceHook{onCreate}, hooks.BeforeCreate...)
		hooks.BeforeUpdate = append([]*pulumi.ResourceHook{onUpdate}, hooks.BeforeUpdate...)
		// A hook is not told whether its resource is retained.
		if removal := (Step{Op: "delete", Retained: resource.Opts.RetainOnDelete, Chart: string(chart)}); rule.harm(resource.Type, removal) != "" {
			hooks.BeforeDelete = append([]*pulumi.ResourceHook{onDelete}, hooks.BeforeDelete...)
		}
		resource.Opts.Hooks = &hooks
		return &pulumi.ResourceTransformResult{Props: resource.Props, Opts: resource.Opts}
	})
}
