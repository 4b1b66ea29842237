// Package tools finds the checkout and the programs that tests/tools/get provides.
package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// ErrUnavailable means that a tool cannot be had on this machine.
var ErrUnavailable = errors.New("not available on this machine")

const (
	script          = "tests/tools/get"
	exitUnavailable = 3
)

// Root returns the checkout: the one that holds this binary, else the working directory, else this source file.
func Root() (string, error) {
	binary, _ := os.Executable()
	workDir, _ := os.Getwd()
	_, source, _, _ := runtime.Caller(0)
	for _, dir := range []string{binary, workDir, source} {
		for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if _, err := os.Stat(filepath.Join(dir, script)); err == nil {
				return dir, dependOn(dir)
			}
		}
	}
	return "", fmt.Errorf("cannot find %s: run this inside a checkout of hop", script)
}

// Get fetches the tools that are missing, and returns their folders in the form of PATH.
func Get(ctx context.Context, tools ...string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, filepath.Join(root, script), tools...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() == exitUnavailable {
		err = ErrUnavailable
	}
	if err != nil {
		return "", fmt.Errorf("getting %s: %w", strings.Join(tools, ", "), err)
	}
	return strings.TrimSpace(string(out)), nil
}

// Find returns the path of one program of a tool.
func Find(ctx context.Context, tool, program string) (string, error) {
	dirs, err := Get(ctx, tool)
	if err != nil {
		return "", err
	}
	return LookPath(dirs, program)
}

// LookPath finds a program in folders that are given in the form of PATH.
func LookPath(dirs, program string) (string, error) {
	for _, dir := range filepath.SplitList(dirs) {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not in %s", program, dirs)
}
