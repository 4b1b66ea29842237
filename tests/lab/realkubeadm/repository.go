package realkubeadm

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"github.com/hop-cluster/hop/tests/lab/realkubeadm/supply"
)

// repository is a flat apt repository without a signature. Its zero value is empty.
type repository struct {
	mu    sync.Mutex
	index []byte
	// debs maps the names in the index to files of the host.
	debs map[string]string
}

// add takes the folder of a built package.
func (r *repository) add(name, version, built string) error {
	entry, err := os.ReadFile(filepath.Join(built, supply.EntryFile))
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	file := name + "_" + version + "_amd64.deb"
	if r.debs[file] != "" {
		return fmt.Errorf("the repository has %s %s already", name, version)
	}
	if r.debs == nil {
		r.debs = map[string]string{}
	}
	r.debs[file] = filepath.Join(built, supply.DebFile)
	r.index = fmt.Appendf(r.index, "%sFilename: amd64/%s\n\n", entry, file)
	return nil
}

func (r *repository) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	name := path.Base(request.URL.Path)
	r.mu.Lock()
	index, deb := r.index, r.debs[name]
	r.mu.Unlock()
	switch {
	case name == "Release":
		fmt.Fprintf(w, "Date: %s\nSHA256:\n %x %d Packages\n", time.Now().UTC().Format(time.RFC1123), sha256.Sum256(index), len(index))
	case name == "Packages":
		_, _ = w.Write(index)
	case deb != "":
		http.ServeFile(w, request, deb)
	default:
		http.NotFound(w, request)
	}
}
