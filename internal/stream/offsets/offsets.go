// Package offsets says how a table records its progress through Kafka. It is all in Delta txn entries:
//
//	<app-id>/<topic>/<partition>        the last offset consumed
//	<app-id>/<topic>/<partition>/epoch  that offset's leader epoch
//	<app-id>/<topic>/<partition>/dead   the number of the partition's last file of dead letters
//	<app-id>/<topic>/id                 a hash of the topic's ID
package offsets

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/txn"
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

// Dead returns the appId that holds the number of p's last file of dead letters.
func (a App) Dead(p Partition) string { return a.Offset(p) + "/dead" }

// IsDead reports whether an appId came from [App.Dead].
func IsDead(appID string) bool { return deadPattern.MatchString(appID) }

func (a App) epoch(p Partition) string { return a.Offset(p) + "/epoch" }

// TopicID returns the appId that holds the [HashID] of a topic.
func (a App) TopicID(topic string) string { return string(a) + "/" + topic + "/id" }

// A topic's name has no slash, though an app-id may.
var (
	offsetPattern = regexp.MustCompile(`^(.+)/([^/]+)/(\d{1,9})$`)
	deadPattern   = regexp.MustCompile(`^.+/[^/]+/\d+/dead$`)
)

// Entry is one partition's offset in a table.
type Entry struct {
	App       App
	Partition Partition
	Last      int64
}

// Entries lists the offsets among a table's txns, except those that were handed to another app-id.
func Entries(stored txn.AppVersions) (entries []Entry) {
	for appID, version := range stored {
		if match := offsetPattern.FindStringSubmatch(appID); match != nil && version != txn.None {
			app, topic := App(match[1]), match[2]
			// Only we write an id, so an entry without one is another program's that happens to look like ours.
			if id := stored.Of(app.TopicID(topic)); id != txn.None && id != handedOver {
				number, _ := strconv.Atoi(match[3])
				entries = append(entries, Entry{app, Partition{topic, int32(number)}, version})
			}
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.App, b.App), Compare(a.Partition, b.Partition)) })
	return entries
}

// Topics lists the topics of which a table has offsets under app.
func Topics(stored txn.AppVersions, app App) (topics []string) {
	for _, e := range Entries(stored) {
		if e.App == app {
			topics = append(topics, e.Partition.Topic)
		}
	}
	return slices.Compact(topics)
}

// KafkaDeltaIngest returns the appId under which that program, run with an app-id, keeps the last offset of a partition.
func KafkaDeltaIngest(app string, p Partition) string { return fmt.Sprintf("%s-%d", app, p.Number) }

// KafkaDeltaIngestApp returns the app-id, if an appId can be such a one for a partition of the topics.
func KafkaDeltaIngestApp(appID string, topics *Metadata) (app string, ok bool) {
	app = appID[:max(strings.LastIndex(appID, "-"), 0)]
	return app, slices.ContainsFunc(topics.Partitions(), func(p Partition) bool { return KafkaDeltaIngest(app, p) == appID })
}
