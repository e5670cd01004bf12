package daemon

import (
	"context"
	"crypto/rand"
	"os"
	"strings"

	"waybill/internal/daemon/home"
	"waybill/internal/dispatch"
	"waybill/internal/ledger/postgres"
	"waybill/internal/schedule"
	"waybill/internal/schedule/temporal"
	"waybill/internal/turn"
)

func (d *daemon) openStore(ctx context.Context) (err error) {
	if err := os.MkdirAll(string(d.Data), 0o700); err != nil {
		return err
	}
	d.store, err = OpenLedger(ctx, d.Data, d.Database, d.Logger)
	d.shared, _ = d.store.(*postgres.Store)
	return err
}

// startWork sets calls and turns going, and returns the function that stops them.
func (d *daemon) startWork(ctx context.Context, port *port) (stop func(), err error) {
	d.dispatcher = dispatch.New(d.store, d.pool, d.Config, d.Logger)
	d.dispatcher.Sample, d.dispatcher.Tokens = turn.Sampler(d.Config), d.tokens
	d.dispatcher.Ended = d.metrics.CountCall
	start := d.workAlone
	if d.shared != nil {
		d.dispatcher.Node = "node_" + strings.ToLower(rand.Text()[:10])
		start = func(ctx context.Context) (func(), error) { return d.joinCluster(ctx, port) }
	}
	d.turns = turn.New(d.store, d.dispatcher, d.pool, d.Config)
	if stop, err = start(ctx); err != nil {
		d.dispatcher.Close()
	}
	return stop, err
}

// workAlone takes up what the last run left open.
func (d *daemon) workAlone(ctx context.Context) (stop func(), err error) {
	if err := d.dispatcher.Recover(ctx); err != nil {
		return nil, err
	}
	scheduler, err := schedule.Start(ctx, d.turns, d.store, d.Logger)
	return func() { scheduler.Close(); d.dispatcher.Close() }, err
}

func (d *daemon) joinCluster(ctx context.Context, port *port) (stop func(), err error) {
	cluster, err := d.store.Value(ctx, "cluster", "id")
	if err != nil {
		return nil, err
	}
	// A ledger that was moved here may hold calls that a daemon on its own left open.
	if err := d.dispatcher.Recover(ctx); err != nil {
		return nil, err
	}
	scheduler, err := temporal.Start(ctx, temporal.Options{
		Address: d.Temporal, Cluster: string(cluster), Engine: d.turns, Dispatcher: d.dispatcher, Unclaimed: d.shared.Unclaimed, Logger: d.Logger,
		Gone: func(ctx context.Context, node string) error { return home.Gone(ctx, d.store, node) },
	})
	if err != nil {
		return nil, err
	}
	d.health.needs = append(d.health.needs, scheduler.Ping)
	leave, finish, err := d.joinHomes(ctx, port, scheduler.Suspect)
	if err != nil {
		scheduler.Close()
		return nil, err
	}
	d.Logger.Info("joined the cluster", "node", d.dispatcher.Node, "temporal", d.Temporal, "advertise", d.homes.Self.URL)
	return func() { leave(); scheduler.Drain(); d.dispatcher.Close(); scheduler.Close(); finish() }, nil
}
