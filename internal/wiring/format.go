package wiring

import (
	"cmp"
	"errors"
	"fmt"
	"time"
	_ "time/tzdata" // A minimal image has no zone files.

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/avro"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/debezium"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/kafkacolumn"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/protobuf"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
)

var epochUnits = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}

// DecodeOptions returns how a pipeline reads values.
func DecodeOptions(p config.Pipeline) (decode.Options, error) {
	zone, zoneErr := time.LoadLocation(p.Decode.TimeZone)
	rules, err := decode.ParseTypes(p.Types)
	return decode.Options{
		TimeZone: zone, EpochUnit: epochUnits[p.Decode.EpochUnit], TrustEpochUnit: p.Decode.TrustEpochUnit,
		LogicalTypes: p.Envelope == "debezium", IgnoreUnknown: p.UnknownFields == "ignore", Rules: rules,
		RescueMisfits: p.OnError == "rescue", RescueUnknown: p.UnknownFields == "rescue" || p.OnError == "rescue" && p.UnknownFields != "ignore",
		MaxRecordBytes: int(p.Limits.RecordSize), MaxNesting: p.Limits.Nesting, MaxColumns: p.Limits.Columns,
	}, fault.Usage(errors.Join(zoneErr, err))
}

// Layout returns how a pipeline's records become rows. The two counters, which may be nil, are those of [decode.Options].
func Layout(c config.Config, p config.Pipeline, onIgnored, onUntyped func(int)) (record.Layout, error) {
	layout := record.Layout{Evolves: p.UnknownFields == "add", OmitRecord: p.DeadLetters.OmitRecord}
	for _, part := range p.KafkaColumns {
		layout.Parts = append(layout.Parts, kafkacolumn.Part(part))
	}
	options, optionsErr := DecodeOptions(p)
	options.MaxRowBytes = maxRowBytes(c, p)
	options.OnIgnored, options.OnUntyped = onIgnored, onUntyped
	client, err := Registry(c.SchemaRegistry)
	switch p.Format {
	case "avro":
		layout.Format = avro.New(client, options)
	case "protobuf":
		layout.Format = protobuf.New(client, options)
	default:
		layout.Format = json.Format(options)
	}
	key, keyErr := p.Shape.HMACKey.Reveal()
	steps := shape.Settings{Explode: p.Shape.Explode, Where: p.Shape.Where, Drop: p.Shape.Drop, HMACKey: []byte(key)}
	for _, column := range p.Shape.Columns {
		steps.Columns = append(steps.Columns, shape.Column(column))
	}
	layout, shapeErr := layout.WithShape(steps)
	if shapeErr == nil {
		layout, shapeErr = withChanges(layout, p)
	}
	return layout, errors.Join(optionsErr, err, fault.Usage(cmp.Or(keyErr, shapeErr)))
}

// withChanges returns a layout with a pipeline's envelope and key.
func withChanges(layout record.Layout, p config.Pipeline) (record.Layout, error) {
	if p.Envelope == "debezium" {
		placeholder, err := debezium.NewPlaceholder(p.Debezium.UnavailableValue)
		if err != nil {
			return layout, fmt.Errorf("debezium.unavailable_value: %w", err)
		}
		layout = layout.WithEnvelope(record.Envelope{Placeholder: placeholder, IsLog: p.Key.Keep == "all"})
	}
	if p.Key.Keep != "all" && (len(p.Key.Columns) > 0 || p.Envelope == "debezium") {
		return layout.WithKey(record.Keying{
			Key: keyed.Key{Columns: p.Key.Columns, OrderBy: p.Key.OrderBy}, KeepsFirst: p.Key.Keep == "first", DeleteWhen: p.Key.DeleteWhen,
		})
	}
	return layout, nil
}

// maxRowBytes is how far a batch's last record may pass the batch's memory. It is
// a quarter of that, or up to half if the largest record that is allowed needs more.
func maxRowBytes(c config.Config, p config.Pipeline) int {
	largestRecord := int64(p.Limits.RecordSize) * 17 / 16
	return int(max(batchSize(c)/4, min(batchSize(c)/2, largestRecord)))
}

// FileLayout is [Layout] for files, whose records are JSON whatever those of the topics are.
func FileLayout(c config.Config, p config.Pipeline) (record.Layout, error) {
	c.SchemaRegistry, p.Format, p.KafkaColumns = config.SchemaRegistry{}, "json", nil
	return Layout(c, p, nil, nil)
}

// Registry returns a client of the schema registry, or nil if there is none.
func Registry(r config.SchemaRegistry) (*registry.Client, error) {
	if r.URL == "" {
		return nil, nil
	}
	options := registry.Options{URL: r.URL, LogicalCluster: r.LogicalCluster, IdentityPoolID: r.IdentityPoolID}
	if r.Token.IsSet() || r.TokenURL != "" {
		options.Token = oauthClient{section: "schema_registry", url: r.TokenURL, id: r.Username, secret: r.Password, scopes: r.Scope}.tokens(r.Token)
	}
	var passwordErr, tlsErr error
	if r.TokenURL == "" {
		options.Username = r.Username
		options.Password, passwordErr = r.Password.Reveal()
	}
	options.TLS, tlsErr = tlsConfig(r.TLS)
	client, err := registry.New(options)
	if err := errors.Join(passwordErr, tlsErr, err); err != nil {
		return nil, fault.Usagef("schema_registry: %w", err)
	}
	return client, nil
}
