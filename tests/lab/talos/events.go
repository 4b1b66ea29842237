package talos

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
)

// eventLog is one boot's events.
type eventLog struct {
	mu     sync.Mutex
	events []loggedEvent
	grown  chan struct{}
}

type loggedEvent struct {
	*machine.Event
	at time.Time
}

func newEventLog() *eventLog { return &eventLog{grown: make(chan struct{})} }

func (l *eventLog) publish(actor string, payload proto.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, loggedEvent{at: time.Now(), Event: &machine.Event{
		Id:      fmt.Sprintf("%019d0", len(l.events)),
		ActorId: actor,
		Data: &anypb.Any{
			TypeUrl: "talos/runtime/" + string(payload.ProtoReflect().Descriptor().FullName()),
			Value:   must(proto.Marshal(payload)),
		},
	}})
	close(l.grown)
	l.grown = make(chan struct{})
}

func (l *eventLog) read() ([]loggedEvent, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.events, l.grown
}

func (b *boot) Events(request *machine.EventsRequest, stream grpc.ServerStreamingServer[machine.Event]) error {
	events, _ := b.events.read()
	next := firstWanted(request, events)
	// Clients wait for this empty hello, and discard it.
	if err := stream.Send(&machine.Event{ActorId: request.GetWithActorId()}); err != nil {
		return err
	}
	for {
		events, grown := b.events.read()
		for _, event := range events[next:] {
			if actor := request.GetWithActorId(); actor != "" && actor != event.GetActorId() {
				continue
			}
			if err := stream.Send(event.Event); err != nil {
				return err
			}
		}
		next = len(events)
		select {
		case <-grown:
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}

func firstWanted(request *machine.EventsRequest, events []loggedEvent) int {
	switch tail := int(request.GetTailEvents()); {
	case request.GetTailId() != "":
		return 1 + slices.IndexFunc(events, func(e loggedEvent) bool { return e.GetId() == request.GetTailId() })
	case request.GetTailSeconds() != 0:
		since := time.Now().Add(-time.Duration(request.GetTailSeconds()) * time.Second)
		i, _ := slices.BinarySearchFunc(events, since, func(e loggedEvent, t time.Time) int { return e.at.Compare(t) })
		return i
	case tail < 0:
		return 0
	default:
		return max(0, len(events)-tail)
	}
}
