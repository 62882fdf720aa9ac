// Package avro reads Avro records in a schema registry's framing.
package avro

import (
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
)

// New returns the format of Avro records whose schemas client has.
func New(client *registry.Client, options decode.Options) decode.Format {
	return typed.NewFormat(client, options, func(source registry.Source, bounds typed.Bounds) (typed.Schema, error) {
		root, err := compile(source, bounds)
		if err != nil {
			return nil, err
		}
		return withMembers(newWriter(root), root), nil
	})
}
