package txn

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

const (
	// From these versions on, a protocol lists its features by name.
	featureReaderVersion = 3
	featureWriterVersion = 7

	ntzFeature = "timestampNtz"
)

// honoured are the features that a table may list. Those that matter only
// once they are used are looked for in its metadata.
var honoured = []string{
	"appendOnly", "changeDataFeed", "domainMetadata", "inCommitTimestamp", ntzFeature, "v2Checkpoint", "vacuumProtocolCheck",
	"allowColumnDefaults", "checkConstraints", "columnMapping", "generatedColumns", "identityColumns", "invariants",
}

// fieldFeatures maps the start of a key in a field's metadata to the feature that it puts to use.
var fieldFeatures = map[string]string{
	"delta.invariants":           "invariants",
	"delta.generationExpression": "generatedColumns",
	"delta.identity.":            "identityColumns",
	"CURRENT_DEFAULT":            "allowColumnDefaults",
}

func unsupported(feature string) error {
	return fmt.Errorf("the table uses the Delta feature %s, which qbeast-ingest does not support; drop the feature, or use another table", feature)
}

// Supported returns an error that names what, if anything, keeps this package from writing the table correctly.
func (s *Snapshot) Supported() error {
	if s.Metadata == nil {
		return nil
	}
	return s.support()
}

// AllowsTimestampNTZ reports whether the table can take a timestamp_ntz column. One that does not exist yet can.
func (s *Snapshot) AllowsTimestampNTZ() bool {
	return s.protocol == nil || slices.Contains(s.protocol.WriterFeatures, ntzFeature)
}

func supported(p *Protocol, m *Metadata) error {
	if p == nil {
		return errors.New("the Delta log is damaged: it has no protocol")
	}
	if p.MinReaderVersion > featureReaderVersion || p.MinWriterVersion > featureWriterVersion {
		return unsupported(fmt.Sprintf("set of reader version %d and writer version %d", p.MinReaderVersion, p.MinWriterVersion))
	}
	for _, feature := range slices.Concat(p.ReaderFeatures, p.WriterFeatures) {
		if !slices.Contains(honoured, feature) {
			return unsupported(fmt.Sprintf("%q", feature))
		}
	}
	for key, value := range m.Configuration {
		if err := supportedProperty(p, key, strings.ToLower(value)); err != nil {
			return err
		}
	}
	if len(m.PartitionColumns) > 0 {
		return fmt.Errorf("the table is partitioned by %q, and a Qbeast table has no partitions; copy its rows to an unpartitioned table", m.PartitionColumns)
	}
	s, err := schema.Parse([]byte(m.SchemaString))
	if err != nil {
		return fmt.Errorf("the table's schema: %w", err)
	}
	for n := range s.Root.All() {
		if n.Type.Kind == schema.TimestampNTZ && !slices.Contains(p.WriterFeatures, ntzFeature) {
			return fmt.Errorf("column %q is timestamp_ntz, and the table does not have the feature %s", n.Path(), ntzFeature)
		}
		for key := range n.Metadata {
			for prefix, feature := range fieldFeatures {
				if strings.HasPrefix(key, prefix) {
					return unsupported(fmt.Sprintf("%q on column %q", feature, n.Path()))
				}
			}
		}
	}
	return nil
}

func supportedProperty(p *Protocol, key, value string) error {
	switch {
	case strings.HasPrefix(key, "delta.constraints."):
		return unsupported(`"checkConstraints"`)
	case key == "delta.columnMapping.mode" && value != "none":
		return unsupported(`"columnMapping"`)
	case key == "delta.setTransactionRetentionDuration":
		return fmt.Errorf("the table sets %s, which would expire the offset of an idle partition and ingest it again; unset it", key)
	case p.MinWriterVersion >= 3 && (key == "delta.checkpoint.writeStatsAsStruct" && value == "true" || key == "delta.checkpoint.writeStatsAsJson" && value == "false"):
		return fmt.Errorf("the table sets %s, and qbeast-ingest writes statistics only as JSON; unset it", key)
	default:
		return nil
	}
}

// checkChange refuses a transaction that the table's protocol does not allow.
func (s *Snapshot) checkChange(t *Transaction) error {
	switch {
	case s.Metadata == nil && t.Metadata == nil:
		return errors.New("the first commit of a table needs metadata")
	case s.Metadata == nil:
		return supported(protocolFor(t.Metadata), t.Metadata)
	case len(t.Replaces) > 0 && !t.Rearranges && s.enabled("delta.appendOnly"):
		return errors.New("the table is append-only (delta.appendOnly), so its rows cannot be replaced")
	case t.Metadata != nil:
		return errors.Join(s.Supported(), supported(s.protocol, t.Metadata))
	default:
		return s.Supported()
	}
}

func (s *Snapshot) enabled(property string) bool {
	return strings.EqualFold(s.Property(property), "true")
}

// protocolFor returns the lowest protocol for a new table.
func protocolFor(m *Metadata) *Protocol {
	if s, err := schema.Parse([]byte(m.SchemaString)); err == nil {
		if slices.ContainsFunc(s.Leaves, func(n *schema.Node) bool { return n.Type.Kind == schema.TimestampNTZ }) {
			return &Protocol{featureReaderVersion, featureWriterVersion, []string{ntzFeature}, []string{"appendOnly", "invariants", ntzFeature}}
		}
	}
	return &Protocol{MinReaderVersion: 1, MinWriterVersion: 2}
}
