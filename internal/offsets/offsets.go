// Package offsets says how a table records its progress through Kafka.
//
// Each topic partition has one Delta txn, whose appId is <app-id>/<topic>/<partition>
// and whose version is the last offset consumed.
package offsets

import (
	"cmp"
	"strconv"
)

// Partition is a Kafka topic partition.
type Partition struct {
	Topic  string
	Number int32
}

func (p Partition) String() string { return p.Topic + "/" + strconv.Itoa(int(p.Number)) }

// Compare orders partitions by topic, then by number.
func Compare(a, b Partition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
}

// App is an app-id: the name under which one pipeline's replicas record their progress.
type App string

// Offset returns the appId that holds the last offset consumed from p.
func (a App) Offset(p Partition) string { return string(a) + "/" + p.String() }
