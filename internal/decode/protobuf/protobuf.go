// Package protobuf reads Protocol Buffers messages in a schema registry's framing.
package protobuf

import (
	"github.com/qbeast-ingest/qbeast-ingest/internal/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/decode/registry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/decode/typed"
)

// New returns the format of Protobuf records whose schemas client has.
func New(client *registry.Client, options decode.Options) decode.Format {
	return typed.NewFormat(client, options, compile)
}
