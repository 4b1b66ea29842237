// Package command is the hop command, a file for each of its verbs.
//
// A verb's result goes to standard output, as text or as one JSON document. All else goes to standard error.
package command

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/cli/project"
	"github.com/hop-cluster/hop/internal/cli/screen"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// The exit codes other than 0. They are public.
const (
	exitFailed  = 1
	exitDrift   = 2
	exitWaiting = 3
)

const about = `hop upgrades a running Talos or kubeadm cluster. Edit a version in a Pulumi stack's config or in a hop.yaml,
read "hop preview", and run "hop up". In a Pulumi project, "pulumi preview --diff" and "pulumi up" work too.

Exit codes:
  0  done
  1  an error, a refusal or a block, or a failed hop
  2  hop drift found drift, or hop check --fail-if-behind found a component behind
  3  hop waits: for a window, after a pause, or for your waiver, your hop or your yes`

// Streams are the standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Main runs the command line and returns its exit code.
func Main(ctx context.Context, version string, args []string, streams Streams) int {
	t := &terminal{Streams: streams, version: version}
	root := &cobra.Command{Use: "hop", Short: "Upgrade a Talos or kubeadm cluster", Long: about, Version: version, SilenceUsage: true, SilenceErrors: true}
	root.PersistentFlags().BoolVar(&t.json, "json", false, "print the result as JSON")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(previewCommand(t), upCommand(t), checkCommand(t), statusCommand(t), historyCommand(t), pauseCommand(t), initCommand(t), installCommand(t, version),
		catalogCommand(t), routeCommand(t), driftCommand(t), migrateCommand(t), reviewCommand(t), backupCommand(t), restoreCommand(t), rebootCommand(t), rehearseCommand(t))
	root.SetArgs(args)
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	t.tell("hop: %v", err)
	if stop, ok := errors.AsType[exit](err); ok {
		return stop.code
	}
	return exitFailed
}

// exit is an outcome with an exit code of its own.
type exit struct {
	code int
	text string
}

func (e exit) Error() string { return e.text }

type terminal struct {
	Streams
	json bool
	// version is hop's own.
	version string
	// about is the project that messages are about now.
	about project.About
	// secrets are masked in all that is printed.
	secrets []string
}

func (t *terminal) printable(text string) string {
	return report.Printable(t.about.Reword(secret.NewMask(t.secrets).Text(text)))
}

// screen shows plans and progress. They are the result, unless that is JSON.
func (t *terminal) screen() *screen.Screen {
	if t.json {
		return screen.New(t.Err, t.printable)
	}
	return screen.New(t.Out, t.printable)
}

// tell speaks to the operator, beside the result.
func (t *terminal) tell(format string, args ...any) {
	fmt.Fprintln(t.Err, t.printable(fmt.Sprintf(format, args...)))
}

// ask returns the line that the operator answers with, without the space around it.
func (t *terminal) ask(ctx context.Context, answers *bufio.Reader, question string) (string, error) {
	return t.await(ctx, question, func() string {
		line, err := answers.ReadString('\n')
		if err != nil {
			fmt.Fprintln(t.Err) // Nobody is there to end the line.
		}
		return strings.TrimSpace(line)
	})
}

// await puts a question, and lets Ctrl-C end the wait for its answer.
func (t *terminal) await(ctx context.Context, question string, read func() string) (string, error) {
	fmt.Fprint(t.Err, t.printable(question), " ")
	answered := make(chan string, 1)
	go func() { answered <- read() }()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case answer := <-answered:
		return answer, nil
	}
}

// Info, Warn and Status make the terminal a report.Log.
func (t *terminal) Info(text string)   { t.tell("%s", text) }
func (t *terminal) Warn(text string)   { t.tell("warning: %s", text) }
func (t *terminal) Status(text string) { t.tell("%s", text) }

// print writes the result in the form that was asked for.
func (t *terminal) print(text string, value any) error {
	if !t.json {
		_, err := fmt.Fprintln(t.Out, t.printable(text))
		return err
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	mask := secret.NewMask(t.secrets)
	_, err := io.WriteString(t.Out, jsonValue.ReplaceAllStringFunc(encoded.String(), func(quoted string) string {
		if strings.HasSuffix(quoted, ":") {
			return quoted
		}
		return `"` + t.about.Reword(mask.Text(quoted[1:len(quoted)-1])) + `"`
	}))
	return err
}

// jsonValue matches a string, and a key with its colon. Masking only the first keeps the JSON whole.
var jsonValue = regexp.MustCompile(`"(\\.|[^"\\])*":?`)
