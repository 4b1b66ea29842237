package stack

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/urn"

	"github.com/hop-cluster/hop/internal/cli/review"
	"github.com/hop-cluster/hop/internal/engine/progress"
	"github.com/hop-cluster/hop/program/reinstall"
)

// EventsVariable, in the provider's environment, says that `hop up` reads the update. The provider then sends its events
// as status messages that begin with eventMark.
const (
	EventsVariable = "HOP_EVENTS"
	eventMark      = "hop-event "
)

// exportFile is the stack's state from before a hop, in that hop's backup.
const exportFile = "stack-export.json"

// EncodeEvent is an event as such a message.
func EncodeEvent(event progress.Event) string {
	text, _ := json.Marshal(event) // It is plain data.
	return eventMark + string(text)
}

// Preview judges the steps of all providers, since an update takes them all. The program may have no reinstall guard.
func (s *Stack) Preview(ctx context.Context) (*review.Review, error) {
	printed, failure := s.pulumi(ctx, nil, "preview", "--json")
	r, err := review.Read(strings.NewReader(printed), reinstall.Rule{})
	if err != nil || failure != nil && r.Err() == nil {
		return nil, cmp.Or(failure, err)
	}
	return r, nil
}

// Diff is what `pulumi preview --diff` prints, also where that fails.
func (s *Stack) Diff(ctx context.Context) string {
	printed, _ := s.pulumi(ctx, nil, "preview", "--diff")
	return strings.TrimRight(printed, "\n")
}

// Up runs `pulumi up`, and adds the state from before it to each new backup.
func (s *Stack) Up(ctx context.Context, display progress.Display) error {
	settings, err := s.Settings()
	if err != nil {
		return err
	}
	backups, err := settings.Store()
	if err != nil {
		return err
	}
	export, err := s.Export(ctx)
	if err != nil {
		return err
	}
	older := backups.Folders()
	err = s.update(ctx, display)
	if dead, all := deadLocks(err); all {
		news := fmt.Sprintf("The stack %s was locked by %s, which no longer runs. hop has removed that lock.", s.Name, strings.Join(dead, " and "))
		if _, err = s.pulumi(ctx, nil, "cancel", "--yes"); err != nil {
			return err
		}
		display.Warn(news)
		if err := settings.Notify.Send("hop: " + news); err != nil {
			display.Warn(err.Error())
		}
		err = s.update(ctx, display)
	}
	for _, folder := range backups.Folders() {
		if !slices.Contains(older, folder) {
			err = errors.Join(err, backups.Attach(folder, exportFile, export))
		}
	}
	return err
}

func (s *Stack) update(ctx context.Context, display progress.Display) error {
	args := []string{"up", "--yes", "--skip-preview", "--json", "--color=never", "--stack", s.Name}
	cmd := s.cli.commandUntil(ctx, s.Dir, args...)
	interruptOnce(cmd)
	var stderr strings.Builder
	cmd.Env, cmd.Stderr = append(cmd.Env, EventsVariable+"=1"), &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	events := eventReader{display: display}
	for lines := bufio.NewReader(stdout); err == nil; {
		var line string
		line, err = lines.ReadString('\n')
		events.read(line)
	}
	if err := cmd.Wait(); cmd.ProcessState.Success() {
		return nil
	} else if len(events.errors) == 0 {
		return fmt.Errorf("pulumi up: %s", cmp.Or(strings.TrimPrefix(strings.TrimSpace(stderr.String()), "error: "), err.Error()))
	}
	return errors.New(strings.Join(events.errors, "\n"))
}

// eventReader passes on the lines of `pulumi up --json`. It never shows a property's value.
type eventReader struct {
	display progress.Display
	errors  []string
	// ended is the resource whose hop has said for itself why it stopped.
	ended urn.URN
}

func (r *eventReader) read(line string) {
	var event apitype.EngineEvent
	if json.Unmarshal([]byte(line), &event) != nil {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "{") {
			r.display.Info(line)
		}
		return
	}
	if done := event.ResOutputsEvent; done != nil && done.Metadata.Op != apitype.OpSame {
		if kind := done.Metadata.Type; !strings.HasPrefix(kind, "hop:") && !strings.HasPrefix(kind, "pulumi:") {
			r.display.Info(fmt.Sprintf("%s %s (%s) is done", done.Metadata.Op, urn.URN(done.Metadata.URN).Name(), kind))
		}
	}
	if said := event.DiagnosticEvent; said != nil {
		r.diagnostic(urn.URN(said.URN), said)
	}
}

func (r *eventReader) diagnostic(of urn.URN, said *apitype.DiagnosticEvent) {
	text := strings.TrimSpace(said.Message)
	encoded, isEvent := strings.CutPrefix(text, eventMark)
	ofResource := of.IsValid() && of.Type() != "pulumi:pulumi:Stack"
	var event progress.Event
	switch {
	case text == "" || said.Severity == "debug":
	case isEvent && json.Unmarshal([]byte(encoded), &event) == nil:
		if r.display.Event(event); event.End != nil && event.End.Message != "" {
			r.errors, r.ended = append(r.errors, event.End.Message), of
		}
	case isEvent, onlyHopsWerePending(text):
	case said.Ephemeral:
		r.display.Status(text)
	case said.Severity == "warning":
		r.display.Warn(text)
	case said.Severity != "error":
		r.display.Info(text)
	case ofResource && of != r.ended:
		r.errors = append(r.errors, of.Name()+": "+text)
		r.display.Event(progress.Event{End: &progress.End{Title: of.Name(), Result: progress.Failed, Message: text}})
	case len(r.errors) == 0:
		r.errors = append(r.errors, text)
	}
}

var pendingOperation = regexp.MustCompile(`(?m)^\s*\* (urn:.+), interrupted while \w+$`)

// onlyHopsWerePending finds Pulumi's warning about an earlier run that was killed. It asks for a refresh, which a hop never needs.
func onlyHopsWerePending(warning string) bool {
	pending := pendingOperation.FindAllStringSubmatch(warning, -1)
	return len(pending) > 0 && !slices.ContainsFunc(pending, func(match []string) bool {
		of := urn.URN(match[1])
		return !of.IsValid() || !strings.HasPrefix(of.Type().String(), "hop:")
	})
}
