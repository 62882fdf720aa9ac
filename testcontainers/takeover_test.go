package testcontainers

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

type visit struct {
	Seq  int
	Date string
}

func TestAPartitionedTableIsTakenOverFromKafkaDeltaIngest(t *testing.T) {
	t.Parallel()
	needDeltaRS(t)
	const written, all = 400, 1000
	l, table := newLake(t), location("visits")
	l.createTopic("visits", 1)
	var records [][]byte
	for seq := range all {
		records = append(records, fmt.Appendf(nil, `{"seq":%d,"meta":{"producer":{"timestamp":"2026-01-%02dT10:00:00Z"}}}`, seq, 1+seq/70))
	}
	check(t, l.produce("visits", records...))
	output(t, command(t, l.env, "python3", "testdata/predecessor.py", table, writeFile(t, t.TempDir(), "old.json", bytes.Join(records[:written], []byte("\n")))))

	config := pipelineIn(t, "switching.md", "Leaving kafka-delta-ingest", table)
	output(t, l.cli("convert", table, "--columns-to-index", "seq"))
	if _, err := try(l.run("visits", "--config", config, "--until-caught-up")); err == nil || !strings.Contains(err.Error(), "offsets import") {
		t.Fatalf("a run without the import gave %v", err)
	}
	output(t, l.cli("offsets", "import", table, "--brokers", l.kafka.address, "--topic", "visits", "--from-kafka-delta-ingest", "my-app"))
	l.catchUp("visits", "--config", config, "--staging-size", "1")

	_, rows := read[visit](l, "visits")
	expectOnce(t, "visits", rows, all, func(seq int) visit { return visit{seq, fmt.Sprintf("2026-01-%02d", 1+seq/70)} })
	l.verify("visits")
}
