package txn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

const (
	// From these versions on, a protocol lists its features by name.
	featureReaderVersion = 3
	featureWriterVersion = 7

	ntzFeature     = "timestampNtz"
	vectorsFeature = "deletionVectors"
	mappingFeature = "columnMapping"
	checksFeature  = "checkConstraints"

	// checksWriterVersion is the first that implies checksFeature.
	checksWriterVersion = 3

	vectorsProperty  = "delta.enableDeletionVectors"
	constraintPrefix = "delta.constraints."
)

// alwaysMet is the expression of a CHECK constraint that no row can break. It is the only one for which a commit raises the table's protocol.
const alwaysMet = "true"

// readable are the features that a table may ask of its readers.
var readable = []string{mappingFeature, vectorsFeature, ntzFeature, "v2Checkpoint", "vacuumProtocolCheck"}

// honoured are those that it may ask of its writers. Those that matter only
// once they are used are looked for in its metadata.
var honoured = append([]string{
	"appendOnly", "changeDataFeed", "domainMetadata", "inCommitTimestamp",
	"allowColumnDefaults", checksFeature, "generatedColumns", "identityColumns", "invariants",
}, readable...)

// impliedFeatures are those that each writer version before 7 adds.
var impliedFeatures = [featureWriterVersion][]string{
	2: {"appendOnly", "invariants"}, checksWriterVersion: {checksFeature}, 4: {"changeDataFeed", "generatedColumns"}, 5: {mappingFeature}, 6: {"identityColumns"},
}

// fieldFeatures maps the start of a key in a field's metadata to the feature that it puts to use.
var fieldFeatures = map[string]string{
	"delta.invariants":           "invariants",
	"delta.generationExpression": "generatedColumns",
	"delta.identity.":            "identityColumns",
	"CURRENT_DEFAULT":            "allowColumnDefaults",
}

func unsupported(feature string) error {
	return fmt.Errorf("the table uses the Delta feature %s, which qbeast-ingest does not write; drop the feature, or copy the rows with 'qbeast-ingest load NEW_TABLE THIS_TABLE'", feature)
}

// Readable returns an error that names what, if anything, a reader would need beyond deletion vectors and column mapping.
func (s *Snapshot) Readable() error {
	if s.Metadata == nil {
		return nil
	}
	return checkReadable(s.protocol, s.Metadata)
}

func checkReadable(p *Protocol, m *Metadata) error {
	if p == nil {
		return errors.New("the Delta log is damaged: it has no protocol")
	}
	unreadable := func(what string) error {
		return fmt.Errorf("the table uses %s, which qbeast-ingest cannot read; drop that with the engine that made the table, or have it export the rows as Parquet for 'qbeast-ingest load'", what)
	}
	if p.MinReaderVersion > featureReaderVersion {
		return unreadable(fmt.Sprintf("Delta's reader version %d", p.MinReaderVersion))
	}
	for _, feature := range p.ReaderFeatures {
		if !slices.Contains(readable, feature) {
			return unreadable(fmt.Sprintf("the Delta feature %q", feature))
		}
	}
	switch mode := strings.ToLower(m.Configuration["delta.columnMapping.mode"]); {
	case mode == "" || mode == "none":
		return nil
	case mode != "name" && mode != "id":
		return unreadable(fmt.Sprintf("the columnMapping mode %q", mode))
	case p.MinReaderVersion != 2 && !slices.Contains(p.ReaderFeatures, mappingFeature):
		return fmt.Errorf("the table sets delta.columnMapping.mode, and its protocol lacks the feature %s, so readers disagree on its columns; unset the property", mappingFeature)
	default:
		return nil
	}
}

// Supported returns an error that names what, if anything, keeps this package from writing the table correctly. The data files are the
// caller's part: their partition values, physical names and deletion vectors, and the constraints and defaults of their rows.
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
	if err := checkReadable(p, m); err != nil {
		return err
	}
	if p.MinWriterVersion > featureWriterVersion {
		return unsupported(fmt.Sprintf("set of writer version %d", p.MinWriterVersion))
	}
	for _, feature := range p.WriterFeatures {
		if !slices.Contains(honoured, feature) {
			return unsupported(fmt.Sprintf("%q", feature))
		}
	}
	for key, value := range m.Configuration {
		if err := supportedProperty(p, key, strings.ToLower(value)); err != nil {
			return err
		}
	}
	s, err := schema.Parse([]byte(m.SchemaString))
	if err != nil {
		return fmt.Errorf("the table's schema: %w", err)
	}
	for _, name := range m.PartitionColumns {
		if n := s.Root.Child(name); n == nil || n.Type.IsNested() {
			return fmt.Errorf("the table is partitioned by %q, which is not one of its primitive columns", name)
		} else if n.Type.Kind == schema.Binary { // Writers disagree on how such a value is written in the log.
			return unsupported(fmt.Sprintf("of partitioning by the binary column %q", name))
		}
	}
	for n := range s.Root.All() {
		if n.Type.Kind == schema.TimestampNTZ && !slices.Contains(p.WriterFeatures, ntzFeature) {
			return fmt.Errorf("column %q is timestamp_ntz, and the table does not have the feature %s", n.Path(), ntzFeature)
		}
		for key := range n.Metadata {
			for prefix, feature := range fieldFeatures {
				if strings.HasPrefix(key, prefix) && !p.leavesToCaller(feature) {
					return unsupported(fmt.Sprintf("%q on column %q", feature, n.Path()))
				}
			}
		}
	}
	return nil
}

// leavesToCaller reports whether the protocol has a feature that concerns only the values in the rows, which this package never sees.
func (p *Protocol) leavesToCaller(feature string) bool {
	return slices.Contains([]string{"allowColumnDefaults", checksFeature, "generatedColumns", "invariants"}, feature) && slices.Contains(p.writerFeatures(), feature)
}

// writerFeatures returns a new list of them, whether the protocol names or implies them.
func (p *Protocol) writerFeatures() []string {
	if p.MinWriterVersion >= featureWriterVersion {
		return slices.Clone(p.WriterFeatures)
	}
	return slices.Concat(impliedFeatures[:max(p.MinWriterVersion, 0)+1]...)
}

func supportedProperty(p *Protocol, key, value string) error {
	switch {
	case strings.HasPrefix(key, constraintPrefix) && !p.leavesToCaller(checksFeature):
		return unsupported(`"checkConstraints"`)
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
	case !enablesVectors(cmp.Or(t.Metadata, s.Metadata)) && s.hasNewVector(t.Adds):
		return fmt.Errorf("the table takes no new deletion vectors unless %s is true", vectorsProperty)
	case s.Metadata == nil:
		return supported(s.protocolAfter(t), t.Metadata)
	case len(t.Replaces) > 0 && !t.Rearranges && s.enabled("delta.appendOnly"):
		return errors.New("the table is append-only (delta.appendOnly), so its rows cannot be replaced")
	case t.Metadata != nil:
		if err := s.Supported(); err != nil {
			return err
		}
		return supported(cmp.Or(s.protocolAfter(t), s.protocol), t.Metadata)
	default:
		return s.Supported()
	}
}

func (s *Snapshot) enabled(property string) bool {
	return strings.EqualFold(s.Property(property), "true")
}

func enablesVectors(m *Metadata) bool {
	return m != nil && strings.EqualFold(m.Configuration[vectorsProperty], "true")
}

// hasNewVector reports whether any of the files has a deletion vector that the table has never had for it.
func (s *Snapshot) hasNewVector(adds []*Add) bool {
	removed := sync.OnceValue(func() removes { return s.tombstones.unpack(s.fileList()) })
	return slices.ContainsFunc(adds, func(add *Add) bool {
		return add.DeletionVector != nil && !s.has(add.logicalFile()) && removed()[add.logicalFile()] == nil
	})
}

// protocolAfter returns the protocol that t's commit must declare, or nil. That of a table
// is raised only by a transaction that turns deletion vectors on, adds the first, or adds a constraint that is [alwaysMet].
func (s *Snapshot) protocolAfter(t *Transaction) *Protocol {
	var declared *Protocol
	if s.Metadata == nil {
		declared = protocolFor(t.Metadata)
	}
	p := cmp.Or(declared, s.protocol)
	if hasConstraintAlwaysMet(t.Metadata) && !slices.Contains(p.writerFeatures(), checksFeature) {
		p = p.withChecks()
		declared = p
	}
	turnsVectorsOn := enablesVectors(t.Metadata) && !enablesVectors(s.Metadata)
	if slices.Contains(p.WriterFeatures, vectorsFeature) || !turnsVectorsOn && !s.hasNewVector(t.Adds) {
		return declared
	}
	readers, writers := slices.Clone(p.ReaderFeatures), p.writerFeatures()
	if slices.Contains(writers, mappingFeature) && !slices.Contains(readers, mappingFeature) {
		readers = append(readers, mappingFeature)
	}
	return &Protocol{featureReaderVersion, featureWriterVersion, append(readers, vectorsFeature), append(writers, vectorsFeature)}
}

func hasConstraintAlwaysMet(m *Metadata) bool {
	if m == nil {
		return false
	}
	for key, expression := range m.Configuration {
		if strings.HasPrefix(key, constraintPrefix) && expression == alwaysMet {
			return true
		}
	}
	return false
}

// withChecks returns the lowest protocol that also has CHECK constraints. It asks no more of readers.
func (p *Protocol) withChecks() *Protocol {
	raised := *p
	if p.MinWriterVersion < featureWriterVersion {
		raised.MinWriterVersion = checksWriterVersion
	} else {
		raised.WriterFeatures = append(p.writerFeatures(), checksFeature)
	}
	return &raised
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
