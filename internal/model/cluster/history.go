package cluster

import (
	"maps"
	"slices"
	"time"
)

// runsKept bounds the record of a hop that keeps failing.
const runsKept = 10

// Account says who made a hop, and how, across all its runs. It is stored with the record.
type Account struct {
	// Summary is that of the first run's plan, as in "5 nodes, one at a time".
	Summary string `json:"summary,omitempty"`
	// Runs holds the first and the latest ones. RunCount and Seconds count them all.
	Runs     []Run `json:"runs,omitempty"`
	RunCount int   `json:"runCount,omitempty"`
	Seconds  int   `json:"seconds,omitempty"`
	// Gates names the gates and the checks, and Waivers has a line for each waiver that was used.
	Gates   []string `json:"gates,omitempty"`
	Waivers []string `json:"waivers,omitempty"`
}

// Run is one process's share of a hop.
type Run struct {
	Operator string `json:"operator"`
	// Commit is that of the project's Git checkout, if it has one.
	Commit     string    `json:"commit,omitempty"`
	HopVersion string    `json:"hopVersion,omitempty"`
	Started    time.Time `json:"started"`
	Seconds    int       `json:"seconds"`
	// Result is empty while the run lasts, and if it died.
	Result string `json:"result,omitempty"`
	// Backup is the name of its backup.
	Backup string `json:"backup,omitempty"`
}

// AddRun begins another run.
func (a *Account) AddRun(run Run) {
	if a.Runs, a.RunCount = append(slices.Clone(a.Runs), run), a.RunCount+1; len(a.Runs) > runsKept {
		a.Runs = slices.Delete(a.Runs, 1, 2)
	}
}

// UpdateRun notes how long the latest run has lasted, and its result if it has one.
func (a *Account) UpdateRun(lasted time.Duration, result string) {
	run, seconds := &a.Runs[len(a.Runs)-1], int(lasted.Seconds())
	a.Seconds, run.Seconds, run.Result = a.Seconds+seconds-run.Seconds, seconds, result
}

// Ended is when the latest run last wrote the record. It is zero for a hop of 0.2.0 or earlier.
func (a Account) Ended() time.Time {
	if len(a.Runs) == 0 {
		return time.Time{}
	}
	last := a.Runs[len(a.Runs)-1]
	return last.Started.Add(time.Duration(last.Seconds) * time.Second)
}

// Entry is one hop of the history. It is stored in the cluster, so fields may be added but never changed.
type Entry struct {
	Component Component `json:"component"`
	From      string    `json:"from"`
	To        string    `json:"to"`
	Result    string    `json:"result"`
	Rollback  bool      `json:"rollback,omitempty"`
	LeftOut   []string  `json:"leftOut,omitempty"`
	Started   time.Time `json:"started"`
	Account
}

// Entry is the record as the history keeps it.
func (r Record) Entry(key Component) Entry {
	return Entry{Component: key, From: r.From, To: r.To, Result: r.State().String(), Rollback: r.IsRollback, LeftOut: r.LeftOut, Started: r.Started, Account: r.Account}
}

// History lists hops from old to new.
type History []Entry

// With adds the latest hop of each component, which only its record holds.
func (h History) With(progress Progress) History {
	all := slices.Clone(h)
	for _, key := range slices.Sorted(maps.Keys(progress)) {
		all = all.Add(progress[key].Entry(key))
	}
	slices.SortStableFunc(all, func(a, b Entry) int { return a.Started.Compare(b.Started) })
	return all
}

// Add appends a hop, in the place of any earlier entry for it.
func (h History) Add(entry Entry) History {
	return append(slices.DeleteFunc(h, func(e Entry) bool {
		return e.Component == entry.Component && e.To == entry.To && e.Started.Equal(entry.Started)
	}), entry)
}

// Stay is a time during which every node ran one version of a component.
type Stay struct {
	Since time.Time
	// Until is when the next hop began, or zero if none has. RolledBack is true if that hop undid this one.
	Until      time.Time
	RolledBack bool
}

// LastStay finds the latest stay on a version whose beginning the history has.
func (h History) LastStay(component Component, version string) (stay Stay, found bool) {
	for _, e := range h {
		switch arrived := e.Result == Completed.String() && len(e.LeftOut) == 0 && !e.Ended().IsZero(); {
		case e.Component != component:
		case e.To == version && arrived && (e.From != version || !found):
			stay, found = Stay{Since: e.Ended()}, true
		case e.To != version && found && stay.Until.IsZero():
			stay.Until, stay.RolledBack = e.Started, e.Rollback
		}
	}
	return stay, found
}
