package runner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
)

// account is the hop's, with this run added.
func (r *run) account() (account cluster.Account) {
	if r.plan.resuming {
		account = r.Last.Account
	}
	mask := r.request.Mask
	this := cluster.Run{Operator: lock.Person(), HopVersion: r.runner.Version, Started: r.Started.UTC().Truncate(time.Second), Backup: backup.NameOf(r.backupDir)}
	if r.runner.Commit != nil {
		this.Commit = r.runner.Commit()
	}
	account.AddRun(this)
	account.Summary, account.Gates, account.Waivers = cmp.Or(account.Summary, mask.Text(r.plan.Summary)), nil, slices.Clone(account.Waivers)
	for _, gate := range r.plan.gates {
		account.Gates = append(account.Gates, mask.Text(gate))
	}
	for _, ruling := range r.plan.shown.Verdict.Rulings {
		if ruling.Waiver == nil {
			continue
		}
		if line := mask.Text(fmt.Sprintf("[%s] %s", ruling.Guard, ruling.Waiver.Reason)); !slices.Contains(account.Waivers, line) {
			account.Waivers = append(account.Waivers, line)
		}
	}
	return account
}

// writeReport writes the report of the whole hop, beside each of its backups that this machine has.
func (r *run) writeReport(result, message string) {
	if r.backupDir == "" {
		return
	}
	mask := r.request.Mask
	hop := report.Hop{
		Cluster: r.Cluster.Name, Title: r.plan.title, From: r.plan.From, To: r.plan.To, Result: result, Started: r.began(),
		Plan: r.plan.shown, Message: mask.Text(message), Events: r.Events(),
	}
	if r.record != nil {
		hop.Account = r.record.Account
	} else {
		hop.Account = r.account()
	}
	hop.UpdateRun(r.lasted(), strings.ToLower(result))
	// Markdown's escapes would hide a secret from the mask.
	for i := range hop.Events {
		hop.Events[i].Text = mask.Text(hop.Events[i].Text)
	}
	var earlier []string
	for _, run := range hop.Runs[:len(hop.Runs)-1] {
		earlier = append(earlier, run.Backup)
	}
	err := r.Backups.Report(r.backupDir, earlier, func(last []byte) []byte { return []byte(mask.Text(hop.Markdown(string(last)))) })
	if err != nil {
		r.request.Log.Warn("Could not write the hop's report: " + err.Error())
	}
}

// lasted counts from the start that the record has, which is a whole second.
func (r *run) lasted() time.Duration { return time.Since(r.Started.Truncate(time.Second)) }
