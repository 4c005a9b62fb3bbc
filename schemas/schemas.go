// Package schemas holds the JSON Schemas of Connect's envelope and event types.
package schemas

import "embed"

// Files has one schema for each event type, named after it, and the parts they share.
//
//go:embed *.json
var Files embed.FS
