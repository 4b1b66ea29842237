package explore_test

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"filippo.io/age"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/cli/status"
	"github.com/hop-cluster/hop/internal/engine/backup"
	engine "github.com/hop-cluster/hop/internal/engine/recovery"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/tests/fake"
)

// restores is a scenario whose hops keep their backups, then a disaster, and then restores that may be stopped.
type restores struct {
	scenario
	// damage holds a fault for each of the first nodes.
	damage   []fake.Fault
	attempts []attempt
	takeBack bool
}

// attempt is one run of `hop restore`.
type attempt struct {
	// Backup counts from the newest, and Write has the operator use the cluster first.
	Backup       int
	Force, Write bool
	Mishap       mishap
	AtEvent      int
	Delay        time.Duration
}

func (a attempt) String() string { return "== restore " + set(a) }

func drawRestores(t *rapid.T) restores {
	s := restores{scenario: drawScenario(t), takeBack: oneIn(t, 3, "take back")}
	s.actions = s.actions[:min(len(s.actions), 3)]
	for range s.shape.ControlPlanes + 1 {
		s.damage = append(s.damage, pick(t, "damage", "", fake.EtcdStops, "", fake.EtcdStops, "", fake.EtcdStops, "", fake.PoweredOff))
	}
	s.attempts = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) attempt {
		return attempt{
			Backup: pick(t, "backup", 0, 0, 0, 1, 2), Force: oneIn(t, 2, "force"), Write: oneIn(t, 2, "write"), Mishap: pick(t, "mishap", kill, ctrlC, kill, ""),
			AtEvent: number.Draw(t, "at event") % (4 + 3*s.shape.ControlPlanes), Delay: pick[time.Duration](t, "delay", 0, 0, 537, 2537, 23537) * time.Millisecond,
		}
	}), 1, 4).Draw(t, "attempts")
	return s
}

var backupKey, _ = age.GenerateX25519Identity()

// recovery is the restores of one sequence.
type recovery struct {
	*play
	// written counts the operator's writes, so that each has a value of its own.
	written int
}

func (s restores) play(dir string) *play {
	p := &recovery{play: s.begin()}
	defer time.Sleep(time.Minute)
	p.cluster.Store, _ = backup.NewStore(dir, backup.Options{Recipients: []string{backupKey.Recipient().String()}})
	p.cluster.Watch = nil
	if err := p.stacks[0].Start().BackUp(); err != nil {
		p.model.fail("restored", "the first backup fails: %v", err)
	}
	p.cluster.Watch = p.model.watch
	for _, a := range s.actions {
		p.write()
		p.doAll([]action{a})
	}
	p.cluster.Heal()
	p.cluster.Watch = nil
	p.write()
	backups, nodes := p.cluster.Store.Folders(), p.cluster.State().Nodes
	slices.Reverse(backups)
	for i, fault := range s.damage[:min(len(s.damage), len(nodes))] {
		// A restore needs one control plane.
		if fault == fake.EtcdStops && nodes[i].ControlPlane || fault == fake.PoweredOff && i > 0 {
			p.cluster.Break(fault, nodes[i].Name)
		}
	}
	p.model.note(fmt.Sprintf("damage: %q", s.damage))

	last := s.attempts[len(s.attempts)-1]
	var result engine.Result
	for _, a := range append(slices.Clone(s.attempts), attempt{Backup: last.Backup, Force: true}) {
		result = p.restore(backups[a.Backup%len(backups)], a)
	}
	if s.takeBack && p.model.broken == nil && !strings.HasSuffix(result.Saved, "remains") {
		p.restore(result.Saved, attempt{Force: true})
	}
	// A node that was left out needs the operator's hand.
	if !slices.ContainsFunc(p.cluster.State().Nodes, func(n fake.NodeState) bool { return !n.Up }) {
		p.followAdviceAfterRestore()
	}
	return p.play
}

func (p *recovery) write() {
	p.written++
	p.cluster.Write(p.written)
}

func open(folder string) *backup.Backup {
	b, err := backup.Open(folder)
	if err != nil {
		panic(err)
	}
	b.Unlock([]age.Identity{backupKey})
	return b
}

func (p *recovery) restore(folder string, a attempt) (result engine.Result) {
	if p.model.broken != nil {
		return result
	}
	if p.model.note(a); a.Write {
		time.Sleep(10 * time.Second)
		p.write()
	}
	var (
		run    *fake.Run
		beside sync.WaitGroup
		events atomic.Int32
	)
	from, before, settled := open(folder), p.cluster.State(), p.cluster.Settled()
	p.cluster.Watch = func(e fake.Event) {
		if !slices.Contains([]fake.Kind{fake.Configure, fake.Change, fake.Reboot, fake.Recover}, e.Kind) {
			return
		}
		p.model.note(e)
		if before.HasQuorum && settled && !a.Force {
			p.model.fail("consent", "%s, without --force, though etcd had a quorum", e)
		}
		data := e.State().Data
		if e.Kind == fake.Recover && !slices.ContainsFunc(p.cluster.Store.Folders(), func(saved string) bool { return fake.DataOf(open(saved)) == data }) {
			p.model.fail("saved", "value %d is replaced, and no backup has it", data)
		}
	}
	p.cluster.After = func(fake.Event) {
		if int(events.Add(1)) != a.AtEvent+1 || a.Mishap == "" {
			return
		}
		strike := func() { p.strike(action{Mishap: a.Mishap}, run) }
		if a.Delay == 0 {
			strike()
			return
		}
		beside.Go(func() {
			time.Sleep(a.Delay)
			strike()
		})
	}
	result, err := p.stacks[0].Restore(from, a.Force, func(started *fake.Run) { run = started })
	p.model.note(&run.Log)
	_, refused := errors.AsType[*report.BlockedError](err)
	switch {
	case err == nil && !result.Finished:
		p.checkRestored(from, run)
		p.model.endings = append(p.model.endings, "restored")
	case err == nil:
		p.model.endings = append(p.model.endings, "restore finished")
	case refused && !a.Force:
		p.model.endings = append(p.model.endings, "restore refused")
	case a.Mishap != "" && int(events.Load()) > a.AtEvent:
		p.model.endings = append(p.model.endings, "restore stopped")
	default:
		p.model.fail("restored", "the restore fails: %v", err)
	}
	beside.Wait()
	p.cluster.Watch, p.cluster.After = nil, nil
	for _, objection := range p.cluster.Referee.Dismiss() {
		p.model.fail("referee", "%s", objection)
	}
	return result
}

func (p *recovery) checkRestored(from *backup.Backup, run *fake.Run) {
	state := p.cluster.State()
	if data := fake.DataOf(from); state.Data != data || !state.APIIsUp || state.Locked && !run.Killed() {
		p.model.fail("restored", "the backup has value %d, and the cluster is %+v", data, state)
	}
	saved, _ := from.ReadNodes()
	for _, was := range saved {
		now := state.Nodes[slices.IndexFunc(state.Nodes, func(n fake.NodeState) bool { return n.Name == was.Name })]
		if was.Config == nil || !now.Up {
			continue
		}
		if config := p.cluster.Config(was.Name); !bytes.Equal(asJSON(config), asJSON(was.Config)) {
			p.model.fail("restored", "%s has the config %s, and the backup %s", was.Name, config, was.Config)
		}
		if now.ControlPlane && now.Talos != was.OS.Version || now.NextBoot != now.Talos {
			p.model.fail("restored", "%s runs Talos %s, boots %s next, and had %s", was.Name, now.Talos, now.NextBoot, was.OS.Version)
		}
	}
}

// asJSON drops a config's layout.
func asJSON(config []byte) []byte {
	converted, err := yaml.YAMLToJSON(config)
	if err != nil {
		panic(err)
	}
	return converted
}

var versionsAdvised = regexp.MustCompile(`^set Talos (\S+) and Kubernetes (\S+) in the stack`)

// followAdviceAfterRestore is followAdvice without the model of the hops, whose history the restore has undone.
func (p *recovery) followAdviceAfterRestore() {
	if p.model.broken != nil {
		return
	}
	stack := p.stacks[0]
	now, err := stack.Start().Status()
	advised := versionsAdvised.FindStringSubmatch(now.Next)
	if err != nil || advised == nil || now.State != status.Idle && now.State != status.Paused {
		p.model.fail("status", "after a restore, hop status says %v: %v", now, err)
		return
	}
	p.model.note(now)
	settings{}.apply(&stack.Rollout, nil)
	stack.Trial = now.Trial != ""
	p.setVersion(stack, cluster.Talos, version.MustParse(advised[1]))
	p.setVersion(stack, cluster.Kubernetes, version.MustParse(advised[2]))
	p.setVersion(stack, fake.Chart, p.cluster.State().Chart)
	for range mostRounds {
		run := stack.Start()
		results := run.Up()
		p.model.note(&run.Log)
		now, _ = stack.Start().Status()
		p.model.endings = append(p.model.endings, string(now.State))
		if i := len(results) - 1; i >= 0 && results[i].Err != nil {
			p.answer(stack, results[i])
		} else if now.State == status.Idle {
			p.model.checkArrived(stack)
			return
		} else {
			p.model.note(now)
			p.followStatus(stack, now)
		}
		if p.model.broken != nil {
			return
		}
	}
	p.model.fail("advice", "hop is not idle after %d updates", mostRounds)
}

func TestARestoreUndoesTheInstallOfAStoppedOne(t *testing.T) {
	s := restores{
		scenario: scenario{
			shape:   fake.Shape{ControlPlanes: 3, Workers: 1, Talos: version.MustParse("1.12.11"), Kubernetes: version.MustParse("1.34.9"), Chart: version.MustParse("1.0.0"), MaxUnavailable: 2},
			actions: []action{{Stack: 1, Verb: upgrade, Component: cluster.Talos}, {Verb: waive, Component: cluster.Kubernetes}},
		},
		damage: []fake.Fault{fake.EtcdStops, fake.EtcdStops, fake.EtcdStops},
		// The second is of the backup with the older Talos, and stops between an install and its reboot.
		attempts: []attempt{{Force: true, Write: true, Mishap: kill, AtEvent: 7}, {Backup: 2, Write: true, Mishap: ctrlC}, {Force: true}},
	}
	synctest.Test(t, func(t *testing.T) {
		if played := s.play(t.TempDir()); played.model.broken != nil {
			t.Fatalf("%v\n\n%s", played.model.broken, played)
		}
	})
}

func TestARestoreBootsTheInstallOfAStoppedHopBeforeItsOwn(t *testing.T) {
	s := restores{
		scenario: scenario{
			shape: fake.Shape{ControlPlanes: 3, Talos: version.MustParse("1.13.5"), Kubernetes: version.MustParse("1.34.12"), Chart: version.MustParse("1.1.0"), MaxUnavailable: 1},
			// The second hop stops between an install and its reboot.
			actions: []action{{Verb: upgrade, Component: cluster.Talos}, {Verb: upgrade, Component: cluster.Talos, Mishap: ctrlC, AtEvent: 10}},
		},
		damage:   []fake.Fault{fake.EtcdStops, fake.EtcdStops, fake.EtcdStops},
		attempts: []attempt{{Backup: 1, Force: true}},
	}
	synctest.Test(t, func(t *testing.T) {
		if played := s.play(t.TempDir()); played.model.broken != nil {
			t.Fatalf("%v\n\n%s", played.model.broken, played)
		}
	})
}

func TestARestoreBootsTheInstallOfAStoppedHopOnAWorker(t *testing.T) {
	s := restores{
		scenario: scenario{
			shape: fake.Shape{ControlPlanes: 1, Workers: 1, Talos: version.MustParse("1.13.5"), Kubernetes: version.MustParse("1.34.12"), Chart: version.MustParse("1.0.0"), MaxUnavailable: 1},
			// The hop is killed between the worker's install and its reboot.
			actions: []action{{Verb: upgrade, Component: cluster.Talos, Mishap: kill, AtEvent: 21}},
		},
		damage:   []fake.Fault{fake.EtcdStops},
		attempts: []attempt{{Force: true}},
	}
	synctest.Test(t, func(t *testing.T) {
		if played := s.play(t.TempDir()); played.model.broken != nil {
			t.Fatalf("%v\n\n%s", played.model.broken, played)
		}
	})
}
