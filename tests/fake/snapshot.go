package fake

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// contents is all that the cluster keeps in etcd. A snapshot is a real database, with this as its one value.
type contents struct {
	Data     int
	Progress map[string]string
	Lease    *coordinationv1.Lease
	Cordoned []bool
}

// Write stores a value, as a workload would. It reports whether the API was up.
func (c *Cluster) Write(data int) bool {
	defer c.lock()()
	if c.apiIsUp() {
		c.stored.data = data
		c.stored.revision++
	}
	return c.apiIsUp()
}

func (d etcd) Snapshot(ctx context.Context, of cluster.Member, to io.Writer) error {
	return d.sendDatabase(ctx, of.Address, to, (*node).runsEtcd)
}

func (m machines) CopyEtcdDatabase(ctx context.Context, address string, to io.Writer) error {
	return m.sendDatabase(ctx, address, to, func(n *node) bool { return n.hasData() && !n.outdated })
}

func (r *Run) sendDatabase(ctx context.Context, address string, to io.Writer, has func(*node) bool) error {
	c := r.cluster
	database, err := ask(ctx, r, address, func(n *node) []byte {
		if !has(n) {
			return nil
		}
		now := contents{Data: c.stored.data, Progress: c.stored.progress, Lease: c.stored.lease}
		for _, n := range c.nodes {
			now.Cordoned = append(now.Cordoned, n.cordoned)
		}
		return now.encode(c.Store.Dir(), c.stored.revision+1)
	})
	if database == nil {
		return cmp.Or(err, errors.New("it has no database"))
	}
	sum := sha256.Sum256(database)
	_, err = to.Write(append(database, sum[:]...))
	return err
}

func (now contents) encode(dir string, revision int) []byte {
	var database bytes.Buffer
	withDatabase(dir, nil, func(db *bbolt.DB) error {
		value := must(proto.Marshal(&mvccpb.KeyValue{Key: []byte("all"), Value: must(json.Marshal(now))}))
		return errors.Join(db.Update(func(tx *bbolt.Tx) error {
			must(tx.CreateBucket(schema.Meta.Name()))
			return must(tx.CreateBucket(schema.Key.Name())).Put(mvcc.RevToBytes(mvcc.Revision{Main: int64(revision)}, mvcc.NewRevBytes()), value)
		}), db.View(func(tx *bbolt.Tx) error { return second(tx.WriteTo(&database)) }))
	})
	return database.Bytes()
}

func decode(dir string, snapshot func(io.Writer) error) (found contents, revision int) {
	var sent bytes.Buffer
	must(0, snapshot(&sent))
	withDatabase(dir, sent.Bytes()[:sent.Len()-sha256.Size], func(db *bbolt.DB) error {
		return db.View(func(tx *bbolt.Tx) error {
			keys := tx.Bucket(schema.Key.Name()).Cursor()
			last, _ := keys.Last()
			_, value := keys.First()
			var stored mvccpb.KeyValue
			revision = int(mvcc.BytesToRev(last).Main)
			return cmp.Or(proto.Unmarshal(value, &stored), json.Unmarshal(stored.Value, &found))
		})
	})
	return found, revision
}

// DataOf is the value in a backup, which must be unlocked.
func DataOf(b *backup.Backup) int {
	found, _ := decode(filepath.Dir(b.Folder), b.Snapshot)
	return found.Data
}

func withDatabase(dir string, content []byte, use func(*bbolt.DB) error) {
	file := must(os.CreateTemp(dir, ".fake-"))
	defer os.Remove(file.Name())
	must(0, errors.Join(second(file.Write(content)), file.Close()))
	db := must(bbolt.Open(file.Name(), 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true}))
	must(0, errors.Join(use(db), db.Close()))
}

// must is for errors that only a full disk can cause.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func second[T any](_ T, err error) error { return err }
