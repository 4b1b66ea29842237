// Package bucket keeps files under one prefix of an S3-compatible bucket.
package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/hop-cluster/hop/internal/base/spelling"
)

// retries rides out a hiccup, and gives up on a dead server within seconds.
const retries = 4

// Bucket is safe for concurrent use.
type Bucket struct {
	client       *minio.Client
	name, prefix string
}

// Open makes no call. Its errors do not quote the address, which may hold a key.
func Open(address string) (*Bucket, error) {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || parsed.Scheme != "s3" || parsed.Fragment != "" || s3utils.CheckValidBucketNameStrict(parsed.Host) != nil {
		return nil, errors.New("write it as s3://[KEY:SECRET@]BUCKET/FOLDER?endpoint=https://HOST&region=REGION, with any / in the secret as %2F")
	}
	query := parsed.Query()
	for option := range query {
		if known := []string{"endpoint", "region"}; option != known[0] && option != known[1] {
			return nil, spelling.Unknown("option", option, known)
		}
	}
	written := cmp.Or(query.Get("endpoint"), "s3.amazonaws.com")
	if !strings.Contains(written, "://") {
		written = "https://" + written
	}
	endpoint, err := url.Parse(written)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("its endpoint should read like https://HOST or https://HOST:PORT")
	}

	keys := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	if secret, given := parsed.User.Password(); given {
		keys = credentials.NewStaticV4(parsed.User.Username(), secret, "")
	}
	secure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.DialContext = endingStalls(transport.DialContext, stallTimeout)
	client, err := minio.New(endpoint.Host, &minio.Options{Creds: keys, Secure: secure, Transport: transport, Region: query.Get("region"), MaxRetries: retries})
	if err != nil {
		return nil, fmt.Errorf("its endpoint: %w", err)
	}
	return &Bucket{client, parsed.Host, strings.TrimPrefix(strings.Trim(parsed.Path, "/")+"/", "/")}, nil
}

// Put streams content of a known size. A bucket with Object Lock refuses an upload that has no MD5.
func (b *Bucket) Put(ctx context.Context, key string, content io.Reader, size int64) error {
	_, err := b.client.PutObject(ctx, b.name, b.prefix+key, content, size, minio.PutObjectOptions{SendContentMd5: true})
	return err
}

// Get streams a file.
func (b *Bucket) Get(ctx context.Context, key string, to io.Writer) error {
	object, err := b.client.GetObject(ctx, b.name, b.prefix+key, minio.GetObjectOptions{})
	if err != nil {
		return err
	}
	defer object.Close()
	_, err = io.Copy(to, object)
	return err
}

// Keys lists all that begin so.
func (b *Bucket) Keys(ctx context.Context, beginning string) (keys []string, err error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + beginning, Recursive: true}) {
		if object.Err != nil {
			return nil, object.Err
		}
		keys = append(keys, strings.TrimPrefix(object.Key, b.prefix))
	}
	return keys, context.Cause(ctx)
}

// Remove deletes a file.
func (b *Bucket) Remove(ctx context.Context, key string) error {
	return b.client.RemoveObject(ctx, b.name, b.prefix+key, minio.RemoveObjectOptions{})
}
