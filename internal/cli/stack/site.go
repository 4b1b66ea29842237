package stack

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/hop-cluster/hop/internal/base/userfile"
)

// DefaultName is that of a new stack for which no name is given.
const DefaultName = "prod"

// PassphraseVariable is where Pulumi looks for the passphrase of a stack's secrets.
const PassphraseVariable = "PULUMI_CONFIG_PASSPHRASE"

//go:embed project.yaml
var projectTemplate string

var errNoBackend = errors.New(`nothing was written: Pulumi has no place to keep its state yet. Choose one, and run this again:
  pulumi login --local        in ~/.pulumi, for one person on one machine
  pulumi login s3://BUCKET    in a bucket, for a team or for CI
  pulumi login                in Pulumi Cloud
Losing that state loses nothing of the cluster: hop adopts it anew`)

// Site is the stack that `hop init` writes to. It, and its project, may not exist yet.
type Site struct {
	*Stack
	NewProject, NewStack bool

	project *workspace.Project
}

// Inspect finds the stack that is meant, and what it lacks. It makes nothing.
func Inspect(ctx context.Context, name string) (*Site, error) {
	pulumi, err := findCLI()
	if err != nil {
		return nil, err
	}
	here, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	site := &Site{Stack: &Stack{Name: cmp.Or(name, DefaultName), Dir: userfile.ProjectDir(), cli: pulumi}, NewStack: true}
	if _, err := tokens.ParseStackName(filepath.Base(site.Name)); err != nil {
		return nil, fmt.Errorf("--stack: %w", err)
	}
	if site.project, err = loadProject(site.Dir); errors.Is(err, ErrNone) || isEmpty(here) {
		site.Dir, site.NewProject, site.project = here, true, &workspace.Project{}
	} else if err != nil {
		return nil, err
	}
	if backend(site.project) == "" {
		return nil, errNoBackend
	}
	if site.NewProject {
		return site, nil
	}
	// Which of a project's stacks is meant is not for hop to guess.
	hasStacks, _ := filepath.Glob(filepath.Join(site.Dir, "Pulumi.*.y*ml"))
	switch existing, err := Open(ctx, site.Dir, name); {
	case err == nil:
		site.Stack, site.NewStack = existing, false
	case !errors.Is(err, ErrNone) || name == "" && len(hasStacks) > 0:
		return nil, err
	}
	return site, nil
}

func isEmpty(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return !strings.HasPrefix(entry.Name(), ".") })
}

// backend is where Pulumi would keep the state, if anywhere. Pulumi itself would answer by trying to log in to its cloud.
func backend(project *workspace.Project) string {
	var own, cloud string
	if project.Backend != nil {
		own = project.Backend.URL
	}
	if os.Getenv("PULUMI_ACCESS_TOKEN") != "" {
		cloud = "https://"
	}
	login, _ := workspace.GetStoredCredentials()
	return cmp.Or(os.Getenv("PULUMI_BACKEND_URL"), own, login.Current, cloud)
}

// SiblingWith names another stack of the project whose config or state holds a cluster's ID, or is empty.
func (s *Site) SiblingWith(ctx context.Context, clusterID string) (string, error) {
	if s.NewProject {
		return "", nil
	}
	listed, err := s.cli.output(ctx, s.Dir, nil, "stack", "ls", "--json")
	var stacks []struct{ Name string }
	if err == nil {
		err = json.Unmarshal([]byte(listed), &stacks)
	}
	if err != nil {
		return "", err
	}
	for _, other := range stacks {
		name := filepath.Base(other.Name)
		if name == filepath.Base(s.Name) {
			continue
		}
		known, _ := os.ReadFile(filepath.Join(s.Dir, "Pulumi."+name+".yaml"))
		if !bytes.Contains(known, []byte(clusterID)) {
			if known, err = (&Stack{Name: other.Name, Dir: s.Dir, cli: s.cli}).Export(ctx); err != nil {
				return "", err
			}
		}
		if bytes.Contains(known, []byte(clusterID)) {
			return other.Name, nil
		}
	}
	return "", nil
}

// LacksPassphrase reports whether the stack cannot be created without one. Pulumi Cloud keeps a key of its own.
func (s *Site) LacksPassphrase() bool {
	_, given := os.LookupEnv(PassphraseVariable)
	return s.NewStack && !given && os.Getenv(PassphraseVariable+"_FILE") == "" && !strings.HasPrefix(backend(s.project), "http")
}

// Create makes the project and the stack where they are new, and selects a new stack.
func (s *Site) Create(ctx context.Context) error {
	file := filepath.Join(s.Dir, "Pulumi.yaml")
	if s.NewProject {
		text := strings.Replace(projectTemplate, "PROJECT", strconv.Quote(projectName(s.Dir)), 1)
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			return err
		}
	}
	if !s.NewStack {
		return nil
	}
	_, err := s.pulumi(ctx, nil, "stack", "init")
	if err != nil && s.NewProject {
		// Otherwise the next try would take a namesake's stack, from another folder, for this project's own.
		return errors.Join(fmt.Errorf("nothing was written: %w; --stack sets the stack's name", err), os.Remove(file))
	}
	return err
}

var notInAName = regexp.MustCompile(`[^a-z0-9_-]+`)

// projectName follows the folder. A project's keys share a namespace with any provider of its name.
func projectName(dir string) string {
	name := notInAName.ReplaceAllString(strings.ToLower(filepath.Base(dir)), "-")
	name = cmp.Or(strings.Trim(name[:min(len(name), 80)], "-"), "cluster")
	if slices.Contains([]string{"hop", "pulumi", "talos", "kubernetes", "cilium"}, name) {
		return name + "-upgrade"
	}
	return name
}

// InstallPlugin gives Pulumi the running executable as the provider.
func InstallPlugin(ctx context.Context, version string) error {
	pulumi, err := findCLI()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// Pulumi removes the old plugin first, which may be this very file.
	if plugins, err := workspace.GetPluginDir(); err == nil && strings.HasPrefix(self, plugins+string(filepath.Separator)) {
		return nil
	}
	_, err = pulumi.output(ctx, "", nil, "plugin", "install", "resource", "hop", version, "--file", self, "--reinstall")
	return err
}
