package bucket

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func open(t *testing.T, handler http.HandlerFunc) *Bucket {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	b, err := Open("s3://key:secret@backups?region=here&endpoint=" + server.URL)
	require.NoError(t, err)
	return b
}

func TestABucketWithObjectLockTakesSmallAndLargeUploads(t *testing.T) {
	b := open(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch {
		case r.Method == http.MethodPost:
			fmt.Fprint(w, "<Result><Bucket>backups</Bucket><UploadId>1</UploadId></Result>")
		case r.Method == http.MethodPut && r.Header.Get("Content-MD5") == "":
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	for _, size := range []int{10, 17 << 20} {
		assert.NoError(t, b.Put(t.Context(), "file", bytes.NewReader(make([]byte, size)), int64(size)), size)
	}
}

func TestADownloadThatStallsEnds(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for the timeout")
	}
	t.Parallel()
	b := open(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "100")
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		assert.NoError(t, http.NewResponseController(w).Flush())
		<-r.Context().Done()
	})
	ctx, cancel := context.WithTimeout(t.Context(), 10*stallTimeout)
	defer cancel()
	assert.ErrorIs(t, b.Get(ctx, "file", io.Discard), os.ErrDeadlineExceeded)
}

func TestASlowUploadIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		conn, err := endingStalls(func(context.Context, string, string) (net.Conn, error) { return ours, nil }, time.Minute)(t.Context(), "", "")
		require.NoError(t, err)
		go func() {
			for range 10 {
				time.Sleep(50 * time.Second)
				_, _ = theirs.Read(make([]byte, 1))
			}
		}()
		answer := make(chan error, 1)
		go func() {
			_, err := conn.Read(make([]byte, 1))
			answer <- err
		}()
		for range 10 {
			_, err = conn.Write([]byte{0})
			require.NoError(t, err)
		}
		assert.Empty(t, answer)
		_, err = conn.Write([]byte{0})
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.ErrorIs(t, <-answer, os.ErrDeadlineExceeded)
	})
}
