package stack

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/hop-cluster/hop/tests/lab/tools"
)

// installHost puts a language host among the workspace's plugins, behind some lines of shell. On PATH it would earn
// a warning in every preview. A user's own Pulumi brings its hosts along, and needs none.
func (w *Workspace) installHost(language, prelude string) error {
	if w.hosts == "" {
		return nil
	}
	name := "pulumi-language-" + language
	host, err := tools.LookPath(w.hosts, name)
	if err != nil {
		return err
	}
	dir := filepath.Join(w.Getenv("PULUMI_HOME"), "plugins", "language-"+language+"-v0.0.0")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	script := fmt.Sprintf("#!/bin/sh\n%sexec %s \"$@\"\n", prelude, quote(host))
	return os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700)
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// programs holds the compilation of each program's folder, which one process does once.
var programs sync.Map

// Precompile builds a Go program of the checkout once, where Pulumi would link it anew for every command.
func (w *Workspace) Precompile(ctx context.Context, dir string) error {
	if w.hosts == "" {
		return nil
	}
	relative, err := filepath.Rel(w.Root, dir)
	if err != nil {
		return err
	}
	binary := filepath.Join(w.Root, "bin", "programs", relative, "main")
	compile, _ := programs.LoadOrStore(dir, sync.OnceValue(func() error {
		return build(context.WithoutCancel(ctx), w.Root, "go", "build", "-ldflags=-s -w", "-o", binary, dir)
	}))
	if err := compile.(func() error)(); err != nil {
		return err
	}
	// With modules off, the host's search of go.mod for plugins ends at once. The projects name their plugins.
	w.precompiled += fmt.Sprintf("if [ . -ef %s ]; then export GO111MODULE=off; set -- -binary %s \"$@\"; fi\n", quote(dir), quote(binary))
	return w.installHost("go", w.precompiled)
}
