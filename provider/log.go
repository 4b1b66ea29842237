package provider

import (
	"context"
	"errors"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
)

// log is a report.Log that speaks through Pulumi. It is the last place to catch a secret input that a hook, a check
// or a server has quoted.
type log struct {
	logger p.Logger
	masker *strings.Replacer
}

// newLog outlives Ctrl-C, after which a hop still has to say where it stopped.
func newLog(ctx context.Context, masker *strings.Replacer) log {
	return log{logger: p.GetLogger(context.WithoutCancel(ctx)), masker: masker}
}

func (l log) Info(text string) { l.logger.Info(l.masker.Replace(text)) }

func (l log) Warn(text string) { l.logger.Warning(l.masker.Replace(text)) }

func (l log) Status(text string) { l.logger.InfoStatus(l.masker.Replace(text)) }

func (l log) masked(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(l.masker.Replace(err.Error()))
}
