package health

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/policy"
)

func TestValidate(t *testing.T) {
	object := func(expression string) *policy.ObjectCheck {
		return &policy.ObjectCheck{APIVersion: "v1", Kind: "Pod", Expression: expression}
	}
	site := &policy.HTTPCheck{URL: "https://example.com"}
	for want, check := range map[string]policy.Check{
		"give one of object, nodeFile, http, podExec, network, command and alerts":        {},
		"it has http and network; make a check of each":                                   {HTTP: site, Network: &policy.NetworkCheck{}},
		"timeout must be positive":                                                        {HTTP: site, Timeout: -1},
		"object: apiVersion, kind and expression are all required":                        {Object: object("")},
		"object: expression: CEL at 1:1: undeclared reference to 'obj' (in container '')": {Object: object("obj.spec")},
		"object: expression: the CEL yields int, and must yield bool":                     {Object: object("size(object.spec)")},
		`object: apiVersion "a/b/c" should read like v1 or apps/v1`:                       {Object: &policy.ObjectCheck{APIVersion: "a/b/c", Kind: "X", Expression: "true"}},
		`nodeFile: path "proc/sys" must start with /`:                                     {NodeFile: &policy.NodeFileCheck{Path: "proc/sys"}},
		"http: url should read like https://host/path":                                    {HTTP: &policy.HTTPCheck{URL: "example.com/?token=secret"}},
		"http: status 42 is not between 200 and 599":                                      {HTTP: &policy.HTTPCheck{URL: site.URL, Status: 42}},
		"podExec: namespace, selector and command are all required":                       {PodExec: &policy.PodExecCheck{Namespace: "db", Command: []string{"true"}}},
		`podExec: "My NS" is no namespace name`:                                           {PodExec: &policy.PodExecCheck{Namespace: "My NS", Selector: "a=b", Command: []string{"true"}}},
		`network: resolve: "https://example.com" is no DNS name`:                          {Network: &policy.NetworkCheck{Resolve: []string{site.URL}}},
		"network: within must be positive, and no longer than the check's timeout":        {Network: &policy.NetworkCheck{Within: time.Minute}, Timeout: time.Second},
		"command: the command is empty: give a program and its arguments as a list":       {Command: &policy.CommandCheck{}},
	} {
		check.Name = "bad"
		assert.EqualError(t, Validate([]policy.Check{{Name: "good", Object: object("object.spec.hostNetwork")}, check}), `checks[1] "bad": `+want)
	}
	assert.EqualError(t, Validate([]policy.Check{{HTTP: site}, {Name: "a", HTTP: site}, {Name: "a", HTTP: site}}),
		"checks[0]: name is missing\n"+`checks[2] "a": checks[1] has the same name`)
}

func checksOnly(checks ...policy.Check) Gates { return Gates{Policy: policy.Policy{Checks: checks}} }

func TestHTTPCheck(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/login":
			http.Redirect(w, r, "/", http.StatusFound)
		case "/down":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/hang":
			<-r.Context().Done()
		case "/drop":
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, "welcome, marker-secret")
	}))
	defer server.Close()

	for _, test := range []struct {
		check   policy.HTTPCheck
		timeout time.Duration
		want    string
	}{
		{check: policy.HTTPCheck{URL: "/login", Contains: "welcome"}},
		{check: policy.HTTPCheck{URL: "/login", Status: http.StatusFound}},
		{check: policy.HTTPCheck{URL: "/down"}, want: "the status is 503, and should be 200"},
		{check: policy.HTTPCheck{URL: "/", Contains: "farewell"}, want: "the page lacks the expected text"},
		{check: policy.HTTPCheck{URL: "/hang"}, timeout: 50 * time.Millisecond, want: "no answer within 50ms"},
		{check: policy.HTTPCheck{URL: "/drop"}, want: "EOF"},
	} {
		test.check.URL = strings.Replace(server.URL, "//", "//user:marker-secret@", 1) + test.check.URL + "?token=marker-secret"
		if test.want != "" {
			test.want = `check "site" fails: ` + test.want + "."
		}
		gates := checksOnly(policy.Check{Name: "site", HTTP: &test.check, Timeout: test.timeout})
		assert.Equal(t, test.want, text(gates.newChecking(nil).attempt(t.Context(), nil)))
	}
}

func TestAWaitRepeatsOnlyTheChecksThatFail(t *testing.T) {
	calls := map[string]*atomic.Int32{"/good": {}, "/late": {}, "/excused": {}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls[r.URL.Path].Add(1) == 1 && r.URL.Path != "/good" {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer server.Close()
	var checks []policy.Check
	for path := range calls {
		checks = append(checks, policy.Check{Name: path, HTTP: &policy.HTTPCheck{URL: server.URL + path}})
	}
	c := checksOnly(checks...).newChecking([]string{checkKey("/excused", "")})

	require.EqualError(t, c.attempt(t.Context(), nil), `check "/late" fails: the status is 502, and should be 200.`)
	require.Eventually(t, func() bool { return c.attempt(t.Context(), nil) == nil }, time.Minute, 10*time.Millisecond)
	assert.Equal(t, []int32{1, 2, 0}, []int32{calls["/good"].Load(), calls["/late"].Load(), calls["/excused"].Load()})
}

func TestCommandCheckHidesArgumentsAndOutput(t *testing.T) {
	gates := checksOnly(policy.Check{Name: "login", Command: &policy.CommandCheck{Args: []string{"sh", "-c", "echo marker-secret; exit 3"}}})
	assert.EqualError(t, gates.newChecking(nil).attempt(t.Context(), nil), `check "login" fails: sh: exit status 3.`)
}

func TestNetworkCheckThatTheGateCutsShortSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := Gates{Kube: &kube.Client{Core: fake.NewClientset()}}.checkNetwork(ctx, &policy.NetworkCheck{}, time.Hour)
		assert.ErrorContains(t, err, "its server pod is still")
	})
}

func TestNodeFileQuotesOnlyKernelSettings(t *testing.T) {
	const mark = "/proc/sys/net/ipv4/conf/all/src_valid_mark"
	assert.NoError(t, compareFile(&policy.NodeFileCheck{Path: mark, Equals: new("0\n")}, "a", "0"))
	assert.EqualError(t, compareFile(&policy.NodeFileCheck{Path: mark, Equals: new("0")}, "a", "1"), mark+` on a is "1", and should be "0"`)
	assert.EqualError(t, compareFile(&policy.NodeFileCheck{Path: "/sys/../var/token", Equals: new("")}, "a", "secret"), "/sys/../var/token on a has other content")
	assert.EqualError(t, compareFile(&policy.NodeFileCheck{Path: "/etc/hosts", Contains: "db"}, "a", "localhost"), "/etc/hosts on a lacks the expected text")
}

// The lab runs no containers, so the script runs here, with stand-ins for the programs that use the network.
func TestProbeScript(t *testing.T) {
	for name, test := range map[string]struct{ wget, nslookup, want string }{
		"all is healthy":  {"true", "true", ""},
		"reached late":    {`[ -e "$0.tried" ] || { touch "$0.tried"; false; }`, "true", ""},
		"never reached":   {"false", "true", "a fresh pod did not reach another within 3s\n"},
		"no external DNS": {"true", `[ "$1" != example.com ]`, "a fresh pod did not resolve example.com within 3s\n"},
	} {
		t.Run(name, func(t *testing.T) {
			bin := t.TempDir()
			for program, body := range map[string]string{"wget": test.wget, "nslookup": test.nslookup, "timeout": `shift; "$@"`} {
				require.NoError(t, os.WriteFile(filepath.Join(bin, program), []byte("#!/bin/sh\n"+body+"\n"), 0o755))
			}
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), "sh", "-c", probeScript, "probe", "http://127.0.0.1/", "3", "example.com")
			cmd.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
			output, err := cmd.Output()
			assert.Equal(t, test.want, string(output))
			assert.Equal(t, test.want == "", err == nil)
		})
	}
}
