// Waybill is an MCP host and gateway in which every tool call has a durable record.
package main

import (
	"os"

	"waybill/internal/cli"
)

func main() { os.Exit(cli.Main()) }
