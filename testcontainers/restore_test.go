package testcontainers

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// priced is what the right shape makes of an order.
type priced struct{ Seq, Cents int }

func TestARestoreUndoesABadShapeUnderTwoReplicas(t *testing.T) {
	t.Parallel()
	needDeltaRS(t)
	l, sent := newLake(t), 0
	l.createTopic("orders", 4)
	send := func(n int) {
		var records [][]byte
		for range n {
			records = append(records, fmt.Appendf(nil, `{"seq":%d,"euros":%d}`, sent, sent%90))
			sent++
		}
		check(t, l.produce("orders", records...))
	}
	config := func(shape string) string {
		return writeFile(t, t.TempDir(), "ingest.yaml", fmt.Appendf(nil, `
kafka: {brokers: %q, metadata_interval: 1s}
pipelines:
  - {topics: orders, table: %q, index: {columns: seq, cube_size: 500}, staging: {flush_interval: 200ms, size: 20KiB}, shape: %s}
`, l.kafka.address, location("orders"), shape))
	}
	good, bad := config(`{columns: {cents: euros * 100}}`), config(`{columns: {cents: euros * 10, tax: euros}, where: seq % 2 = 0}`)

	send(1000)
	l.catchUp("orders", "--config", good)
	var commits []struct{ Version int }
	check(t, json.Unmarshal(output(t, l.cli("history", location("orders"), "--json")), &commits))

	for range 2 {
		startDaemon(t, l.run("orders", "--config", bad)).awaitEntry("consuming")
	}
	for range 6 {
		send(600) // An hour in all, at one record a second.
		l.awaitRows("orders", 1000+(sent-1000)/2)
	}
	t.Logf("%s", output(t, l.cli("restore", location("orders"), "--version", strconv.Itoa(commits[0].Version), "--config", good)))
	send(1000)
	l.awaitRows("orders", sent)

	schema, rows := read[priced](l, "orders")
	if strings.Contains(schema, "tax") {
		t.Errorf("the bad shape's column is still there: %s", schema)
	}
	slices.SortFunc(rows, func(a, b priced) int { return a.Seq - b.Seq })
	expectOnce(t, "orders", rows, sent, func(seq int) priced { return priced{seq, seq % 90 * 100} })
	l.verify("orders")
}
