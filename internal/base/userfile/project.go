package userfile

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"
)

// ProjectDir is the folder of the project that is being run, or else the working folder.
//
// Pulumi starts a provider in the project's `main` folder and does not say where the project is. That folder may lie
// in another project, such as a clone of hop. So a project where Pulumi was started comes first, if its `main` is here.
func ProjectDir() string {
	here, _ := os.Getwd()
	// Only Linux shows where a Pulumi with --cwd has gone.
	parent, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", os.Getppid()))
	for _, start := range []string{parent, os.Getenv("PWD")} {
		if dir, main := nearestProject(start); dir != "" && isHere(main) {
			return dir
		}
	}
	dir, _ := nearestProject(here)
	return cmp.Or(dir, here)
}

// nearestProject looks at and above a folder, and gives the folders of the project and of its program.
func nearestProject(start string) (dir, main string) {
	for dir = start; filepath.IsAbs(dir); dir = filepath.Dir(dir) {
		for _, name := range []string{"Pulumi.yaml", "Pulumi.yml"} {
			if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
				var project struct{ Main string }
				_ = yaml.Unmarshal(text, &project) // Pulumi says what is wrong with the file.
				return dir, ProgramDir(dir, project.Main)
			}
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return "", ""
}

// ProgramDir is where a project's program runs. Its `main` may name a folder, or a file in one.
func ProgramDir(project, main string) string {
	if !filepath.IsAbs(main) {
		main = filepath.Join(project, main)
	}
	if info, err := os.Stat(main); err == nil && !info.IsDir() {
		return filepath.Dir(main)
	}
	return main
}

func isHere(dir string) bool {
	there, _ := os.Stat(dir)
	here, _ := os.Stat(".")
	return os.SameFile(here, there)
}
