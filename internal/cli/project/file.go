package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/cli/review"
	"github.com/hop-cluster/hop/internal/cli/status"
	"github.com/hop-cluster/hop/internal/engine/progress"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/hopfile"
	"github.com/hop-cluster/hop/internal/spec/shape"
	"github.com/hop-cluster/hop/internal/spec/stackconfig"
	"github.com/hop-cluster/hop/internal/spec/wiring"
)

// file is a hop.yaml. Its hops run in this process, and the cluster holds all their state.
type file struct {
	*hopfile.File
	name, version string
}

var fileWords = status.Words{Update: "hop up", Preview: "hop preview", Config: hopfile.Name}

func openFile(path, name, version string) (Project, error) {
	read, err := hopfile.Read(path)
	if err != nil {
		return nil, err
	}
	return file{read, name, version}, nil
}

func (f file) About() About {
	return About{Name: f.name, Dir: f.Dir(), Words: fileWords, Stateless: true}
}

func (f file) Secrets() []string { return stackconfig.Secrets(f.Values) }

// pick gives some keys, and why any of those could not be read.
func (f file) pick(keys []string) (values map[string]any, unresolved error) {
	values = map[string]any{}
	for _, key := range slices.Sorted(slices.Values(keys)) {
		if value, set := f.Values[key]; set {
			values[key] = value
		}
		unresolved = errors.Join(unresolved, f.Unresolved[key])
	}
	return values, unresolved
}

// Settings does without the secrets that only a hop or a backup needs.
func (f file) Settings() (spec.Settings, error) {
	forChanges := func(key string) bool { return key == "notify" || key == "heartbeat" || key == "backupStore" }
	if _, err := f.pick(slices.DeleteFunc(wiring.Settings(), forChanges)); err != nil {
		return spec.Settings{}, err
	}
	values, unresolved := f.pick(wiring.Settings())
	settings, err := spec.LoadSettings(values, f.Dir())
	settings.Unresolved = unresolved
	return settings, f.Locate(err)
}

func (f file) Spec() (*spec.Cluster, error) {
	keys, err := f.pick(wiring.Keys())
	if err != nil {
		return nil, err
	}
	c, err := spec.Load(keys, f.Dir())
	if err != nil {
		return nil, f.Locate(err)
	}
	for i := range c.Resources {
		c.Resources[i].Stateless = true
	}
	return c, nil
}

func (f file) Set(_ context.Context, path, value string) error {
	return f.File.Set(strings.TrimPrefix(path, "hop:"), value)
}

func (f file) Validate() error {
	values, unresolved := f.pick(wiring.Settings())
	_, problems := spec.CheckConfig(shape.Marked(values))
	if values["clusterId"] == nil && f.Unresolved["clusterId"] == nil {
		problems = append(problems, "clusterId is missing. Without state, only that ties this file to its cluster. `hop init` adds it")
	}
	c, err := f.Spec()
	if err == nil {
		err = f.Locate(c.Validate(f.Secrets()))
	}
	return errors.Join(unresolved, f.Locate(spec.Join(problems)), err)
}

// each connects, and calls step with the request for each resource, in the order of an update.
func (f file) each(ctx context.Context, log report.Log, step func(*runner.Runner, spec.Resource, runner.Request) error) error {
	if err := f.Validate(); err != nil {
		return err
	}
	settings, settingsErr := f.Settings()
	c, err := f.Spec()
	if err := errors.Join(settingsErr, err); err != nil {
		return err
	}
	settings.Awaiting = log.Status
	conn, err := settings.Connect(ctx, session.ToChange)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, warning := range append(c.Warnings, conn.Catalog.Stale(time.Now(), slices.Collect(maps.Keys(c.Versions(conn.Catalog)))...)) {
		if warning != "" {
			log.Warn(warning)
		}
	}
	var cache session.Cache
	host, _ := os.Hostname()
	r, follows := settings.NewRunner(conn, f.version), Follow(c.Follows, f.Dir(), conn.ClusterID)
	for _, resource := range c.Resources {
		request := resource.Request(f.Secrets())
		// A copy of the file elsewhere may be stale, so it does not count as the one that began a hop.
		request.Requester = fmt.Sprintf("%s:%s/%s", host, f.Path, resource.Name)
		request.Command, request.Cache, request.Follows = fileWords.Update, &cache, follows
		if err := step(r, resource, request); err != nil {
			return request.Mask.Error(err)
		}
	}
	return nil
}

// Preview goes on past a blocked hop, so that the operator sees every finding at once.
func (f file) Preview(ctx context.Context) (*review.Review, error) {
	result := review.New()
	planned := map[cluster.Component]version.Version{}
	err := f.each(ctx, previewLog{Review: result}, func(r *runner.Runner, resource spec.Resource, request runner.Request) error {
		request.Log, request.Planned = previewLog{result, resource.Name, request.Mask}, planned
		outcome, err := r.Preview(ctx, request)
		if errors.Is(err, session.ErrUnreachable) || ctx.Err() != nil {
			return cmp.Or(context.Cause(ctx), err)
		} else if err != nil {
			result.AddError("", request.Mask.Text(err.Error()))
		}
		due := len(outcome.Pending) > 0
		if !due {
			for _, note := range outcome.Leftovers {
				request.Log.Warn(note)
			}
			if why := r.CleanUpDue(ctx, outcome); why != "" {
				request.Log.Warn(why)
				due = true
			}
		}
		if due {
			result.Changes = append(result.Changes, review.Change{Op: "update", Type: "hop:index:" + resource.Kind, Name: resource.Name, Properties: []string{}})
		}
		if v, versioned := resource.Version(); versioned {
			component := r.Catalog.OfChart(resource.Component)
			planned[component] = version.Lowest(planned[component], v.Value)
		}
		return nil
	})
	return result, err
}

func (f file) Up(ctx context.Context, display progress.Display) error {
	return f.each(ctx, display, func(r *runner.Runner, _ spec.Resource, request runner.Request) error {
		request.Log, request.Watch = maskedLog{display, request.Mask}, display.Event
		outcome, err := r.Status(ctx, request)
		if err == nil && (len(outcome.Pending) > 0 || r.CleanUpDue(ctx, outcome) != "") {
			_, err = r.Apply(ctx, request)
		}
		return err
	})
}

// previewLog puts what one resource says into a review.
type previewLog struct {
	*review.Review
	resource string
	mask     secret.Mask
}

func (l previewLog) Info(text string) { l.AddPlan(l.resource, l.mask.Text(text)) }
func (l previewLog) Warn(text string) { l.AddWarning(l.resource, l.mask.Text(text)) }
func (previewLog) Status(string)      {}

type maskedLog struct {
	log  report.Log
	mask secret.Mask
}

func (l maskedLog) Info(text string)   { l.log.Info(l.mask.Text(text)) }
func (l maskedLog) Warn(text string)   { l.log.Warn(l.mask.Text(text)) }
func (l maskedLog) Status(text string) { l.log.Status(l.mask.Text(text)) }

var (
	settingName = regexp.MustCompile(`\bhop:(` + strings.Join(wiring.Settings(), "|") + `)\b`)
	configSet   = regexp.MustCompile(`pulumi config set (\w+Version) (\S+)`)
)

// Reword spells the keys in a message as the project has them. The guards and the engine spell them as a stack does.
func (a About) Reword(text string) string {
	if !a.Stateless {
		return text
	}
	return configSet.ReplaceAllString(settingName.ReplaceAllString(text, "$1"), "$1: $2")
}
