package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hop-cluster/hop/internal/cli/patches"
	"github.com/hop-cluster/hop/internal/cli/project"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/spec"
)

// takePatches finishes what is unfinished, and then takes the patches that are due. A feed that fails stops neither,
// and is the error afterwards.
func (f *upFlags) takePatches(ctx context.Context, u update) error {
	settings, settingsErr := u.project.Settings()
	config, err := u.project.Spec()
	if err := cmp.Or(settingsErr, err); err != nil {
		return err
	}
	news, _, feedErr := f.refresh(ctx, u.project, settings, config, true)
	if feedErr != nil {
		u.screen.Warn(feedErr.Error())
	} else if len(news.Changes)+len(news.Notes) > 0 {
		u.screen.Say("%s", news)
	}
	finished, err := takeOnce(ctx, u, false)
	if finished && err == nil {
		_, err = takeOnce(ctx, u, true)
	}
	if feedErr != nil && (err == nil || errors.As(err, new(exit))) {
		return fmt.Errorf("hop may have missed a patch, since %w", feedErr)
	}
	return err
}

// takeOnce reports whether it has only finished a hop. It puts the config back unless the update has begun.
// With onlyEdits, it previews nothing if it has no version to raise.
func takeOnce(ctx context.Context, u update, onlyEdits bool) (finished bool, err error) {
	choice, written, err := choose(ctx, u.project)
	if err != nil {
		return false, err
	}
	for _, note := range choice.Notes {
		u.screen.Say("%s", note)
	}
	var made []patches.Edit
	for _, edit := range choice.Edits {
		u.screen.Say("Setting %s to %s: %s.", edit.Path, edit.Component.Spell(edit.To), edit.Why)
		if err = u.project.Set(ctx, edit.Path, edit.Component.Spell(edit.To)); err != nil {
			break
		}
		made = append(made, edit)
	}
	due := false
	if err == nil && (len(made) > 0 || !onlyEdits) {
		due, err = u.prepare(ctx)
	}
	if due {
		return choice.Finishes, u.apply(ctx)
	} else if err == nil {
		return false, nil
	}
	for _, edit := range made {
		was := written[edit.Component][0].Written
		u.screen.Say("Setting %s back to %s.", edit.Path, was)
		err = errors.Join(err, u.project.Set(context.WithoutCancel(ctx), edit.Path, was))
	}
	return false, err
}

func choose(ctx context.Context, p project.Project) (choice patches.Choice, written map[cluster.Component][]spec.Version, err error) {
	settings, settingsErr := p.Settings()
	config, err := p.Spec()
	if err := cmp.Or(settingsErr, err); err != nil {
		return choice, nil, err
	}
	conn, err := settings.Connect(ctx, session.ToChange)
	if err != nil {
		return choice, nil, err
	}
	defer conn.Close()
	if written = config.Versions(conn.Catalog); len(written) == 0 {
		return choice, nil, errors.New("the config has no version to raise; run `hop init` first")
	}
	c, workloads, err := conn.ObserveAll(ctx)
	if err != nil {
		return choice, nil, err
	}
	night := patches.Night{Catalog: conn.Catalog, Policy: config.Policy(config.Dir), MinAge: settings.MinAge, Now: time.Now()}
	if night.Running, err = versions.Of(ctx, conn, c, workloads); err != nil {
		return choice, nil, err
	}
	if night.History, err = conn.Kube.History(ctx); err != nil {
		return choice, nil, err
	}
	night.History = night.History.With(c.Progress)
	// A leader that cannot be read must not keep an unfinished hop from its end.
	if choice, err = night.Choose(written); err != nil || choice.Finishes || len(choice.Edits) == 0 || config.Follows == nil {
		return choice, written, err
	}
	leader, err := project.ReadLeader(ctx, *config.Follows, config.Dir, conn.ClusterID)
	if err != nil {
		return choice, nil, guard.LeaderUnread(err)[0]
	}
	night.Leader = &leader
	choice, err = night.Choose(written)
	return choice, written, err
}
