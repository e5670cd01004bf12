package daemon

import (
	"context"

	"waybill/internal/config"
	"waybill/internal/contract"
	"waybill/internal/doctor"
)

// diagnose lends the doctor to the API, as doors do not import each other.
func (d *daemon) diagnose(ctx context.Context, server *config.Server) contract.Diagnosis {
	return doctor.Diagnose(ctx, []*config.Server{server}, doctor.Options{})
}
