package plane

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strconv"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
)

const (
	userHeader  = "X-Remote-User"
	groupHeader = "X-Remote-Group"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// upstream reaches the API server as a proxy that it trusts to name the user.
func (p *Plane) upstream() (http.RoundTripper, error) {
	cert, err := parsePair(p.aggregatorCA.issueClient(frontUser))
	if err != nil {
		return nil, err
	}
	transport := func(http2 bool) *http.Transport {
		return &http.Transport{
			TLSClientConfig:    &tls.Config{RootCAs: p.ca.pool, Certificates: []tls.Certificate{cert}},
			ForceAttemptHTTP2:  http2,
			DisableCompression: true,
		}
	}
	requests, upgrades := transport(true), transport(false)
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if r.Header.Get("Upgrade") != "" {
			return upgrades.RoundTrip(r)
		}
		return requests.RoundTrip(r)
	}), nil
}

func (f *Front) handler() http.Handler {
	p := f.fronts.plane
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "https", Host: p.apiAddr.String()})
			r.Out.Header.Del("Accept-Encoding") // Compressing for loopback only costs time.
			p.identify(r.In.TLS.PeerCertificates, r.Out.Header)
		},
		Transport:      roundTripper(f.forward),
		ModifyResponse: f.reportVersion,
		ErrorHandler:   func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:       log.New(io.Discard, "", 0),
	}
}

// identify names the user of a valid client certificate. Without one, the API server looks for a token.
func (p *Plane) identify(chain []*x509.Certificate, header http.Header) {
	header.Del(userHeader)
	header.Del(groupHeader)
	if len(chain) == 0 {
		return
	}
	options := x509.VerifyOptions{Roots: p.ca.pool, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if _, err := chain[0].Verify(options); err != nil {
		return
	}
	header.Set(userHeader, chain[0].Subject.CommonName)
	header[groupHeader] = chain[0].Subject.Organization
}

func (f *Front) reportVersion(response *http.Response) error {
	if path.Clean(response.Request.URL.Path) != "/version" || response.StatusCode != http.StatusOK {
		return nil
	}
	defer response.Body.Close()
	var info version.Info
	if err := json.NewDecoder(response.Body).Decode(&info); err != nil {
		return err
	}
	info.GitVersion = "v" + strings.TrimPrefix(f.version.Load().(string), "v")
	v, err := utilversion.ParseSemantic(info.GitVersion)
	if err != nil {
		return err
	}
	info.Major, info.Minor = strconv.Itoa(int(v.Major())), strconv.Itoa(int(v.Minor()))
	emulated := cmp.Or(int(f.emulated.Load()), int(v.Minor()))
	info.EmulationMajor, info.EmulationMinor = info.Major, strconv.Itoa(emulated)
	info.MinCompatibilityMajor, info.MinCompatibilityMinor = info.Major, strconv.Itoa(emulated-1)
	body, err := json.Marshal(info)
	if err != nil {
		return err
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return nil
}
