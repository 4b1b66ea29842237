package command

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

type migrateFlags struct {
	machineconfig.MigrateOptions
	write bool
}

func migrateCommand(t *terminal) *cobra.Command {
	var f migrateFlags
	cmd := &cobra.Command{
		Use:   "migrate FILE...",
		Short: "Rewrite legacy machine configs and patches as Talos 1.14's documents",
		Long: `Print each config or patch with its legacy sections moved to Talos 1.14's documents, and its comments kept.
A section moves only if hop's comparison finds the same meaning. Each one that stays is named, with the reason.

Give a config and all its patches together: Talos rejects a section that is there in both forms.
The output has the secrets that the files have. It needs no cluster, and changes no file without --write.`,
		Example: "  hop migrate controlplane.yaml\n  hop migrate --write controlplane.yaml worker.yaml patches/*.yaml",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the machine configs and patches to migrate; see `hop migrate --help`")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error { return f.migrate(t, args) },
	}
	cmd.Flags().BoolVar(&f.write, "write", false, "replace the files, and print none")
	cmd.Flags().BoolVar(&f.Links, "links", false, "move machine.network.interfaces too, which turns DHCP off on every link that it leaves out")
	return cmd
}

// migratedFile is the JSON of one file.
type migratedFile struct {
	File             string               `json:"file"`
	Patch            bool                 `json:"patch"`
	Changed          bool                 `json:"changed"`
	Moved            []string             `json:"moved,omitempty"`
	Kept             []machineconfig.Kept `json:"kept,omitempty"`
	ControlPlaneOnly []string             `json:"controlPlaneOnly,omitempty"`
	// Text stays out, since JSON masks private keys and would hand on a broken config.
	Text string `json:"-"`
}

func (f *migrateFlags) migrate(t *terminal, paths []string) error {
	var files []machineconfig.File
	for _, path := range paths {
		text, err := userfile.Read(path)
		if err != nil {
			return err
		}
		files = append(files, machineconfig.File{Name: path, Text: text})
	}
	migrated, err := machineconfig.Migrate(files, f.MigrateOptions)
	if err != nil {
		return err
	}
	var results []migratedFile
	for i, m := range migrated {
		result := migratedFile{m.Name, m.Patch, !bytes.Equal(m.Text, files[i].Text), m.Moved, m.Kept, m.ControlPlaneOnly, string(m.Text)}
		if f.write && result.Changed {
			if err := replaceFile(m.File); err != nil {
				return fmt.Errorf("cannot write %s: %w; it and the files after it are as they were, so run this again with all of them", m.Name, err)
			}
		}
		t.tell("%s", result)
		results = append(results, result)
	}
	if slices.ContainsFunc(results, func(r migratedFile) bool { return r.Changed && r.Patch }) {
		t.tell("A migrated patch fits only a config that was migrated with it, or that talosctl 1.14 generates.")
	}
	if slices.ContainsFunc(results, func(r migratedFile) bool { return r.Changed }) {
		t.tell("Apply these files only to nodes that run Talos 1.14 or later.")
	}
	if t.json {
		return t.print("", struct {
			Files []migratedFile `json:"files"`
		}{results})
	} else if f.write {
		return nil
	}
	// The terminal's own print would reword the text, and drop its control characters.
	_, err = fmt.Fprint(t.Out, joinTexts(results))
	return err
}

func (r migratedFile) String() string {
	lines := []string{r.File + ": nothing moves"}
	if r.Changed {
		lines[0] = r.File + ": moved " + report.Count(len(r.Moved), "section") + ", and the meaning is the same"
	}
	for _, kept := range r.Kept {
		lines = append(lines, fmt.Sprintf("  kept %s: %s", kept.Section, kept.Why))
	}
	if len(r.ControlPlaneOnly) > 0 {
		lines = append(lines, "  for control planes only: "+strings.Join(r.ControlPlaneOnly, ", ")+". Do not apply that to a worker.")
	}
	return strings.Join(lines, "\n")
}

func joinTexts(results []migratedFile) string {
	if len(results) == 1 {
		return results[0].Text
	}
	var texts []string
	for _, r := range results {
		texts = append(texts, "# ==> "+r.File+" <==\n"+strings.TrimSuffix(r.Text, "\n")+"\n")
	}
	return strings.Join(texts, "---\n")
}

// replaceFile keeps the file's mode and its line endings, and a link to it.
func replaceFile(file machineconfig.File) error {
	path, err := filepath.EvalSymlinks(userfile.Path(file.Name))
	if err != nil {
		return err
	}
	if old, _ := os.ReadFile(path); bytes.Contains(old, []byte("\r\n")) {
		file.Text = bytes.ReplaceAll(file.Text, []byte("\n"), []byte("\r\n"))
	}
	return atomic.WriteFile(path, bytes.NewReader(file.Text))
}
