// Package temporal has a Temporal cluster decide which node runs each turn, and
// notice when a node is gone. It decides nothing else: all state is in the ledger,
// which also shuts out a node that comes back after its work has moved.
package temporal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"waybill/internal/dispatch"
	"waybill/internal/fault"
	"waybill/internal/turn"
)

const (
	// maxTurns is how many turns one node takes at a time.
	maxTurns = 20_000
	// sweepEvery is how soon a turn starts whose wake-up was lost.
	sweepEvery = 2 * time.Second
	// maxWakes bounds the wake-ups that wait for Temporal. The sweep finds the rest.
	maxWakes = 4096
	wakers   = 4
)

// Options are what a node needs.
type Options struct {
	// Address is Temporal's HOST:PORT.
	Address string
	// Cluster keeps apart the nodes of different ledgers that share a Temporal.
	Cluster    string
	Engine     *turn.Engine
	Dispatcher *dispatch.Dispatcher
	// Unclaimed lists the conversations whose turn no node has taken up.
	Unclaimed func(context.Context) ([]string, error)
	// Gone is told of a node that is gone, before its calls are adopted.
	Gone   func(ctx context.Context, node string) error
	Logger *slog.Logger
}

// A Scheduler is one node's part in a cluster.
type Scheduler struct {
	Options
	client  client.Client
	turns   worker.Worker
	self    worker.Worker
	wakes   chan string
	drain   func()
	running sync.Map // the conversations that Advance is at work on, each with a channel that closes after

	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup
}

// Start joins the cluster, and takes charge of the engine's turns.
func Start(ctx context.Context, options Options) (*Scheduler, error) {
	connection, err := client.DialContext(ctx, client.Options{
		HostPort: options.Address, Identity: options.Dispatcher.Node, Logger: log.NewStructuredLogger(slog.New(warningsOnly{options.Logger.Handler()})),
	})
	if err != nil {
		return nil, fault.New(fault.Network, "temporal-unreachable", "Temporal does not answer at %s", options.Address).
			WithEvidence("%v", err).WithRemedy("check that it is running, and that --temporal names its frontend's gRPC port")
	}
	s := &Scheduler{Options: options, client: connection, wakes: make(chan string, maxWakes)}
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	s.Engine.Wake = s.wake
	s.register()
	if err := errors.Join(s.self.Start(), s.turns.Start()); err != nil {
		s.Close()
		return nil, fmt.Errorf("join Temporal at %s: %w", options.Address, err)
	}
	// A node that took a call before it had a workflow could die unnoticed.
	s.Suspect(ctx, s.Dispatcher.Node)
	for range wakers {
		s.work.Go(s.signalWakes)
	}
	s.work.Go(s.sweep)
	return s, nil
}

func (s *Scheduler) register() {
	options := worker.Options{
		MaxConcurrentActivityExecutionSize: maxTurns,
		MaxHeartbeatThrottleInterval:       heartbeat,
		StickyScheduleToStartTimeout:       time.Second,
		WorkerStopTimeout:                  time.Minute,
		// Otherwise the node that happens to run a workflow would take its turn too.
		DisableEagerActivities: true,
	}
	s.turns = worker.New(s.client, s.queue(), options)
	s.turns.RegisterWorkflowWithOptions(conversation, workflow.RegisterOptions{Name: conversationWorkflow})
	s.turns.RegisterWorkflowWithOptions(node, workflow.RegisterOptions{Name: nodeWorkflow})
	s.turns.RegisterActivityWithOptions(s.advance, activity.RegisterOptions{Name: advanceActivity})
	s.turns.RegisterActivityWithOptions(s.adopt, activity.RegisterOptions{Name: adoptActivity})
	s.turns.RegisterActivityWithOptions(s.writeOff, activity.RegisterOptions{Name: writeOffActivity})
	s.drain = sync.OnceFunc(func() { s.work.Go(s.turns.Stop) })

	options.DisableWorkflowWorker = true
	s.self = worker.New(s.client, nodeQueue(s.Dispatcher.Node), options)
	s.self.RegisterActivityWithOptions(answer, activity.RegisterOptions{Name: answerActivity})
	s.self.RegisterActivityWithOptions(s.advance, activity.RegisterOptions{Name: advanceActivity})
	s.self.RegisterActivityWithOptions(s.alive, activity.RegisterOptions{Name: aliveActivity})
}

func (s *Scheduler) queue() string { return "waybill-" + s.Cluster }

func (s *Scheduler) workflowOptions(id string) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		ID: id, TaskQueue: s.queue(), WorkflowTaskTimeout: silence,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
	}
}

func (s *Scheduler) wake(id string) {
	select {
	case s.wakes <- id:
	default:
	}
}

func (s *Scheduler) signalWakes() {
	for {
		select {
		case id := <-s.wakes:
			_, err := s.client.SignalWithStartWorkflow(s.life, id, wakeSignal, nil, s.workflowOptions(id), conversationWorkflow, id)
			s.report(err)
		case <-s.life.Done():
			return
		}
	}
}

// sweep makes sure of this node's own workflow, and of one for each turn whose
// message was committed by a node that then died or could not reach Temporal.
func (s *Scheduler) sweep() {
	for ticker := time.Tick(sweepEvery); ; {
		s.report(s.sweepOnce())
		select {
		case <-ticker:
		case <-s.life.Done():
			return
		}
	}
}

// Suspect makes sure that Gone is called for a node if it is gone, even for one that
// this Temporal never knew, as after a restore.
func (s *Scheduler) Suspect(ctx context.Context, node string) {
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	s.report(s.watchNode(ctx, node))
}

func (s *Scheduler) watchNode(ctx context.Context, node string) error {
	_, err := s.client.ExecuteWorkflow(ctx, s.workflowOptions(node), nodeWorkflow, node)
	return err
}

func (s *Scheduler) sweepOnce() error {
	if err := s.watchNode(s.life, s.Dispatcher.Node); err != nil {
		return err
	}
	unclaimed, err := s.Unclaimed(s.life)
	for _, id := range unclaimed {
		if _, err := s.client.ExecuteWorkflow(s.life, s.workflowOptions(id), conversationWorkflow, id); err != nil {
			return err
		}
	}
	return err
}

func (s *Scheduler) report(err error) {
	if err != nil && s.life.Err() == nil {
		s.Logger.Warn("turns cannot be scheduled just now, and will be when that changes", "error", err)
	}
}

// Ping reports whether Temporal answers just now.
func (s *Scheduler) Ping(ctx context.Context) error {
	_, err := s.client.CheckHealth(ctx, nil)
	return err
}

// Drain takes no more turns. Those under way move to other nodes as the dispatcher,
// which is to be closed next, lets go of their calls.
func (s *Scheduler) Drain() { s.drain() }

// Close breaks off the turns that are left, and leaves the cluster.
func (s *Scheduler) Close() {
	s.Drain()
	s.end()
	s.self.Stop()
	s.work.Wait()
	s.client.Close()
}

// warningsOnly keeps the SDK's account of its own routine out of the log.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

func (h warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{h.Handler.WithAttrs(attrs)}
}
