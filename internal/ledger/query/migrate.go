package query

import (
	"context"
	"database/sql"
	"io/fs"

	"github.com/pressly/goose/v3"

	"waybill/internal/fault"
)

// Migrate brings a database up to the files in the folder "migrations". It refuses
// one that a later version of Waybill has been at.
func Migrate(ctx context.Context, dialect goose.Dialect, db *sql.DB, files fs.FS) error {
	files, err := fs.Sub(files, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files)
	if err != nil {
		return err
	}
	found, known, err := provider.GetVersions(ctx)
	if err != nil || found == known {
		return err
	}
	if found > known {
		return fault.New(fault.User, "ledger-too-new", "the ledger has format %d, and this Waybill knows only up to %d", found, known).
			WithRemedy("upgrade Waybill; the ledger has not been touched")
	}
	_, err = provider.Up(ctx)
	return err
}
