package backup

import "os"

// unnamedFile has to leave the file its name: etcd could not open it otherwise on Windows.
func unnamedFile(dir string) (file *os.File, path string, err error) {
	if file, err = os.CreateTemp(dir, ".snapshot-"); err != nil {
		return nil, "", err
	}
	return file, file.Name(), nil
}
