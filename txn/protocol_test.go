package txn

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

func TestFeatureEnabledByAnotherWriterStopsTheNextCommit(t *testing.T) {
	for feature := range strings.FieldsSeq(`rowTracking clustering catalogManaged catalogOwned-preview
		icebergCompatV2 typeWidening variantType checkpointProtection notYetInvented`) {
		s := newTable(t)
		l := open(t, s)
		must(t, try(t, l, appending("a")))
		foreign(t, s, 2, fmt.Sprintf(`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["appendOnly",%q]}}`, feature))
		wantMessage(t, try(t, l, appending("b")), feature)
	}
}

func TestRefusedMetadata(t *testing.T) {
	partitioned := metadata("long", "")
	partitioned.PartitionColumns = []string{"missing"}
	for reason, m := range map[string]*Metadata{
		"partitioned":                     partitioned,
		"generatedColumns":                metadata("long", `"delta.generationExpression":"1"`),
		"identityColumns":                 metadata("long", `"delta.identity.start":1`),
		"allowColumnDefaults":             metadata("long", `"CURRENT_DEFAULT":"1"`),
		"timestampNtz":                    metadata("timestamp_ntz", ""),
		"variant":                         metadata("variant", ""),
		"checkConstraints":                metadata("long", "", "delta.constraints.positive=id > 0"),
		"columnMapping":                   metadata("long", "", "delta.columnMapping.mode=name"),
		"setTransactionRetentionDuration": metadata("long", "", "delta.setTransactionRetentionDuration=interval 1 day"),
	} {
		s := newTable(t)
		l := open(t, s)
		wantMessage(t, try(t, l, &Transaction{Metadata: m}), reason)
		text, err := encodeActions([]Action{{Metadata: m}})
		must(t, err)
		foreign(t, s, 1, string(text))
		wantMessage(t, try(t, l, appending("a")), reason)
	}
}

func TestNewTableGetsTheLowestProtocol(t *testing.T) {
	for kind, want := range map[string]string{"long": "{1 2 [] []}", "timestamp_ntz": "{3 7 [timestampNtz] [appendOnly invariants timestampNtz]}"} {
		l := open(t, storetest.NewMemory())
		must(t, try(t, l, &Transaction{Metadata: metadata(kind, "")}))
		if got := fmt.Sprint(*l.snapshot.protocol); got != want {
			t.Errorf("%s: got %s, want %s", kind, got, want)
		}
	}
}

func TestAConstraintThatIsAlwaysMetRaisesOnlyTheWriters(t *testing.T) {
	for kind, want := range map[string]string{"long": "{1 3 [] []}", "timestamp_ntz": "{3 7 [timestampNtz] [appendOnly invariants timestampNtz checkConstraints]}"} {
		for _, exists := range []bool{false, true} {
			l := open(t, storetest.NewMemory())
			if exists {
				must(t, try(t, l, &Transaction{Metadata: metadata(kind, "")}))
			}
			must(t, try(t, l, &Transaction{Metadata: metadata(kind, "", "delta.constraints.any="+alwaysMet)}))
			if got := fmt.Sprint(*l.snapshot.protocol); got != want {
				t.Errorf("%s, in a table that exists (%t): got %s, want %s", kind, exists, got, want)
			}
		}
	}
}

func TestSupportedDoesNotParseTheSchemaAgain(t *testing.T) {
	s := open(t, newTable(t)).Snapshot()
	if allocations := testing.AllocsPerRun(5, func() { must(t, s.Supported()) }); allocations > 0 {
		t.Errorf("it allocates %v times", allocations)
	}
}
