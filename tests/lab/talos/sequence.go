package talos

import (
	"context"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// lastWords is how long the API outlives the other services, so that clients get the last events.
const lastWords = 50 * time.Millisecond

// stageUpgrade is the one sequence that cannot take over from a boot, which lasts until etcd and the kubelet are healthy.
const stageUpgrade = "stageUpgrade"

// sequence is a run of phases that ends with the node down. A boot runs one at a time.
type sequence struct {
	*boot
	name, actor string
	// running ends when another sequence takes over.
	running context.Context
	cancel  context.CancelFunc
}

// run starts a sequence and returns its actor ID. If one is running, only an event says so.
func (b *boot) run(name string, steps func(*sequence)) string {
	s := &sequence{boot: b, name: name, actor: uuid.NewString()}
	b.node.mu.Lock()
	defer b.node.mu.Unlock()
	if b.sequence != nil || name == stageUpgrade && b.stage == runtime.MachineStageBooting {
		s.fail(common.Code_LOCKED, "failed to acquire lock: locked")
		return s.actor
	}
	s.start(steps)
	return s.actor
}

// takeOver reboots even if a sequence is running, unless the node is already going down.
func (b *boot) takeOver(steps func(*sequence)) {
	b.node.mu.Lock()
	defer b.node.mu.Unlock()
	if b.stage == runtime.MachineStageRebooting || b.stage == runtime.MachineStageShuttingDown {
		return
	}
	if b.sequence != nil {
		b.sequence.cancel()
	}
	(&sequence{boot: b, name: "reboot"}).start(steps)
}

func (s *sequence) start(steps func(*sequence)) {
	if s.ctx.Err() != nil {
		return
	}
	s.running, s.cancel = context.WithCancel(s.ctx)
	s.sequence = s
	s.events.publish(s.actor, &machine.SequenceEvent{Sequence: s.name, Action: machine.SequenceEvent_START})
	s.cluster.tasks.Go(func() { steps(s) })
}

func (s *sequence) fail(code common.Code, message string) {
	s.events.publish(s.actor, &machine.SequenceEvent{
		Sequence: s.name, Action: machine.SequenceEvent_NOOP,
		Error: &common.Error{Code: code, Message: "sequence failed: " + message},
	})
}

// phase does one task between its events, unless the sequence was cancelled.
func (s *sequence) phase(phase, task string, do func()) {
	if s.running.Err() != nil {
		return
	}
	s.events.publish(s.actor, &machine.PhaseEvent{Phase: phase, Action: machine.PhaseEvent_START})
	s.events.publish(s.actor, &machine.TaskEvent{Task: task, Action: machine.TaskEvent_START})
	do()
	s.events.publish(s.actor, &machine.TaskEvent{Task: task, Action: machine.TaskEvent_STOP})
	s.events.publish(s.actor, &machine.PhaseEvent{Phase: phase, Action: machine.PhaseEvent_STOP})
}

// enter reports whether the sequence is still the one that runs.
func (s *sequence) enter(stage runtime.MachineStage) (entered bool) {
	s.locked(func() {
		if entered = s.running.Err() == nil; entered {
			s.setStage(stage)
		}
	})
	return entered
}

func (s *sequence) leaveCluster() {
	s.node.power.switching.Lock()
	defer s.node.power.switching.Unlock()
	if s.ctx.Err() == nil {
		// The control loop could still report the node as back.
		s.stopLoop()
		s.loops.Wait()
		s.cluster.Referee.TakenDown(s.node.Name())
		s.stopServices(false)
	}
}

func (s *sequence) halt() {
	s.phase("stopEverything", "stopAllServices", s.leaveCluster)
	sleep(s.ctx, lastWords)
	s.node.power.switching.Lock()
	defer s.node.power.switching.Unlock()
	if s.ctx.Err() == nil {
		s.node.apid.Down()
		s.end()
	}
}

func (s *sequence) reboot(cause string) {
	if !s.enter(runtime.MachineStageRebooting) {
		return
	}
	s.node.record(journal.Entry{Event: journal.Reboot, Detail: cause})
	if cause != "force" && s.node.faulty(scenario.UnmountHangs) {
		s.phase("unmount", "unmountPodMounts", func() { <-s.running.Done() })
		return
	}
	if s.node.faulty(scenario.SlowShutdown) {
		s.kubelet.EndDaemons(s.ctx, 7)
	}
	s.halt()
	if s.supply.Err() == nil && s.node.faulty(scenario.NeverReturns) {
		s.node.power.cut()
	}
	s.node.start(s.supply)
}

func (s *sequence) shutDown(event journal.Event) {
	if s.enter(runtime.MachineStageShuttingDown) {
		s.node.record(journal.Entry{Event: event})
		s.halt()
		s.node.power.cut()
	}
}

func (b *boot) Reboot(_ context.Context, request *machine.RebootRequest) (*machine.RebootResponse, error) {
	if err := b.needsMachine(); err != nil {
		return nil, err
	}
	var mode string
	if asked := request.GetMode(); asked == machine.RebootRequest_POWERCYCLE || asked == machine.RebootRequest_FORCE && b.image.Release.Minor >= 12 {
		mode = strings.ToLower(asked.String())
	}
	actor := b.run("reboot", func(s *sequence) { s.reboot(mode) })
	return &machine.RebootResponse{Messages: []*machine.Reboot{{ActorId: actor}}}, nil
}

func (b *boot) Shutdown(context.Context, *machine.ShutdownRequest) (*machine.ShutdownResponse, error) {
	actor := b.run("shutdown", func(s *sequence) { s.shutDown(journal.Shutdown) })
	return &machine.ShutdownResponse{Messages: []*machine.Shutdown{{ActorId: actor}}}, nil
}

// Rollback has no drain, no etcd check and no actor ID, and leaves the config as it is.
func (b *boot) Rollback(context.Context, *machine.RollbackRequest) (*machine.RollbackResponse, error) {
	if err := b.needsMachine(); err != nil {
		return nil, err
	}
	var version string
	var err error
	b.locked(func() {
		err = b.node.disk.rollBack(b.node.machine.SecureBoot)
		version = b.node.disk.next().Release.Tag
	})
	if err != nil {
		return nil, err
	}
	b.node.record(journal.Entry{Event: journal.Rollback, Version: version})
	b.takeOver(func(s *sequence) { s.reboot("rollback") })
	return &machine.RollbackResponse{Messages: []*machine.Rollback{{}}}, nil
}
