package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"net"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"waybill/internal/fault"
)

const (
	connectTimeout = 5 * time.Second
	// linkSilence is how long the database's machine may acknowledge nothing before its
	// connection counts as broken.
	linkSilence = 15 * time.Second
)

func parseURL(url string) (*pgx.ConnConfig, error) {
	// With a bare @ or / in a password, pgx takes the rest of it for the host or the
	// database, and errors name those. Its own error here may quote the password too.
	stray := regexp.MustCompile(`^postgres(ql)?://[^@/]*[@/][^?]*@`)
	config, err := pgx.ParseConfig(url)
	if err != nil || stray.MatchString(url) {
		return nil, fault.New(fault.User, "bad-database-url", "the database URL cannot be read, or a file that it names").
			WithRemedy("write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	// After a failover the old address may lead to a standby, whose connections would
	// stay in the pool, refuse every commit and read what is out of date.
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	config.DialFunc = (&net.Dialer{
		Timeout: config.ConnectTimeout, Control: limitSilence,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: linkSilence / 3, Interval: linkSilence / 3, Count: 2},
	}).DialContext
	return config, nil
}

// openPool runs setup on each new connection. The same could be asked for in the
// start-up message, but a pooler such as PgBouncer refuses that.
func openPool(config *pgx.ConnConfig, size int, setup string) *sql.DB {
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, setup)
		return err
	}))
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db
}
