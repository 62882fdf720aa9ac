// Package protobuf reads Protocol Buffers messages in a schema registry's framing.
package protobuf

import (
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
)

// New returns the format of Protobuf records whose schemas client has.
func New(client *registry.Client, options decode.Options) decode.Format {
	return typed.NewFormat(client, options, compile)
}
