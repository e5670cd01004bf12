package contract

import _ "embed"

// OpenAPI describes every route. To bring it up to date, run
//
//	go test ./internal/contract -update
//
//go:embed openapi.json
var OpenAPI []byte
