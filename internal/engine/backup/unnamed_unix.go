//go:build unix

package backup

import (
	"fmt"
	"os"
)

// unnamedFile makes a file that is in no folder, and a path by which this process can open it again.
func unnamedFile(dir string) (file *os.File, path string, err error) {
	if file, err = os.CreateTemp(dir, ".snapshot-"); err != nil {
		return nil, "", err
	}
	return file, fmt.Sprint("/dev/fd/", file.Fd()), os.Remove(file.Name())
}
