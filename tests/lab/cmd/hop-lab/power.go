package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

const (
	actionStop  = "stop"
	actionStart = "start"
	// bootPatience bounds the wait for a node that cannot turn ready, as when etcd has no quorum without another.
	bootPatience     = 15 * time.Second
	realBootPatience = 5 * time.Minute
)

func socket(dir string) string { return filepath.Join(dir, "power.sock") }

// servePower lets the commands inside a run switch nodes off and on.
func servePower(l *lab.Lab) (io.Closer, error) {
	listener, err := net.Listen("unix", socket(l.Dir))
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /"+actionStop, func(w http.ResponseWriter, r *http.Request) {
		if err := l.StopNode(r.FormValue("node")); err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
		}
	})
	mux.HandleFunc("POST /"+actionStart, func(w http.ResponseWriter, r *http.Request) {
		name := r.FormValue("node")
		if err := l.StartNode(name); err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		patience := l.Scenario.Timings.Boot + l.Scenario.Timings.PodStart + bootPatience
		if l.Scenario.Engine != scenario.Simulated {
			patience = realBootPatience
		}
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		if l.WaitReady(ctx, name) != nil {
			fmt.Fprintf(w, "%s is on, but not ready yet", name)
		}
	})
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	return server, nil
}

func switchPower(ctx context.Context, action, node string) error {
	dir := os.Getenv("HOP_LAB_DIR")
	if dir == "" {
		return fmt.Errorf("%s works only inside `hop-lab run`: HOP_LAB_DIR is not set", action)
	}
	conn, err := net.Dial("unix", socket(dir))
	if err != nil {
		return fmt.Errorf("no lab runs in %s: %w", dir, err)
	}
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://lab/"+action+"?node="+url.QueryEscape(node), nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	message := strings.TrimSpace(string(body))
	if response.StatusCode != http.StatusOK {
		return errors.New(message)
	}
	if message != "" {
		say("%s", message)
	}
	return nil
}
