// Package web holds the built app. The bundle in dist is committed, so that
// installing Waybill needs only Go; "npm run build" in this folder remakes it.
package web

import (
	"embed"
	"io/fs"
)

//go:embed all:dist
var dist embed.FS

// Files returns the app: index.html, and under assets/ files whose names change
// with their content, which may therefore be cached for ever.
func Files() fs.FS {
	files, _ := fs.Sub(dist, "dist") // It fails only for an invalid name.
	return files
}
