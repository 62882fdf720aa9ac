package offsets

import (
	"fmt"
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Ledger reads and moves one app-id's progress in a table. It is immutable.
type Ledger struct {
	App App
	// pins stand in for the txns that the table does not have yet.
	pins txn.AppVersions
}

func (l Ledger) version(stored txn.AppVersions, appID string) int64 {
	if version := stored.Of(appID); version != txn.None {
		return version
	}
	return l.pins.Of(appID)
}

// Last returns the last offset consumed from p, or [txn.None].
func (l Ledger) Last(stored txn.AppVersions, p Partition) int64 {
	return l.version(stored, l.App.Offset(p))
}

// Position is the last offset consumed from a partition, or [txn.None], and its leader epoch, or [NoEpoch].
type Position struct {
	Last  int64
	Epoch int32
}

// NoEpoch stands for a leader epoch that is not known.
const NoEpoch = -1

// An epoch is stored above the low bits of its offset, so that it is seen to be
// out of date if a release that keeps no epochs has moved the offset since.
const (
	epochShift = 22
	offsetMask = 1<<epochShift - 1
)

// Position returns where p resumes.
func (l Ledger) Position(stored txn.AppVersions, p Partition) Position {
	at, packed := Position{l.Last(stored, p), NoEpoch}, stored.Of(l.App.epoch(p))
	if packed >= 0 && at.Last >= 0 && packed&offsetMask == at.Last&offsetMask {
		at.Epoch = int32(packed >> epochShift)
	}
	return at
}

// Move takes a partition from one last offset to another, which has that leader epoch.
type Move struct {
	Partition Partition
	From, To  int64
	Epoch     int32
}

// Progress is what one flush has consumed.
type Progress struct {
	Ledger Ledger
	Moves  []Move
	// TopicIDs say which topic of each name the moves are in.
	TopicIDs map[string]int64
	// Resets is what [Resets] gave when the records began to be read.
	Resets int64
}

// Advances returns what a commit on top of stored must record. It includes any pinned start that stored lacks.
func (p Progress) Advances(stored txn.AppVersions) ([]txn.Advance, error) {
	if err := CheckResets(stored, p.Resets); err != nil {
		return nil, err
	}
	l, ids := p.Ledger, p.TopicIDs
	advances := map[string]txn.Advance{}
	for appID, version := range l.pins {
		if stored.Of(appID) == txn.None {
			advances[appID] = txn.Advance{AppID: appID, From: txn.None, To: version}
		}
	}
	for _, m := range p.Moves {
		advance := txn.Advance{AppID: l.App.Offset(m.Partition), From: m.From, To: m.To}
		if l.Last(stored, m.Partition) == m.From {
			advance.From = stored.Of(advance.AppID) // It may only have been pinned.
		}
		advances[advance.AppID] = advance
		if appID := l.App.epoch(m.Partition); m.Epoch != NoEpoch {
			advances[appID] = txn.Advance{AppID: appID, From: stored.Of(appID), To: int64(m.Epoch)<<epochShift | m.To&offsetMask}
		}

		topic := m.Partition.Topic
		if err := l.checkTopic(stored, topic, ids[topic]); err != nil {
			return nil, fmt.Errorf("%w: %w", txn.ErrFenced, err)
		}
		if appID := l.App.TopicID(topic); stored.Of(appID) <= noID && stored.Of(appID) != ids[topic] {
			advances[appID] = txn.Advance{AppID: appID, From: stored.Of(appID), To: ids[topic]}
		}
	}
	return sorted(advances), nil
}

func sorted(byAppID map[string]txn.Advance) (advances []txn.Advance) {
	for _, appID := range slices.Sorted(maps.Keys(byAppID)) {
		advances = append(advances, byAppID[appID])
	}
	return advances
}

// Differ reports whether two [HashID]s are certain to be of different topics.
func Differ(a, b int64) bool { return a > noID && b > noID && a != b }

const resetAdvice = "choose where to go on with 'qbeast-ingest offsets reset'"

// checkTopic makes sure that the stored offsets are of this topic, and that they are the only ones.
func (l Ledger) checkTopic(stored txn.AppVersions, topic string, id int64) error {
	if Differ(l.version(stored, l.App.TopicID(topic)), id) {
		return fmt.Errorf("topic %q was deleted and made again, so the table's offsets do not apply to it; %s", topic, resetAdvice)
	}
	return l.checkOwner(stored, topic, id)
}

// CheckApp refuses topics that the table holds under another app-id.
func (l Ledger) CheckApp(stored txn.AppVersions, metadata *Metadata) error {
	for _, topic := range metadata.Topics() {
		if err := l.checkOwner(stored, topic, metadata.IDs[topic]); err != nil {
			return err
		}
	}
	return nil
}

func (l Ledger) checkOwner(stored txn.AppVersions, topic string, id int64) error {
	switch stored.Of(l.App.TopicID(topic)) {
	case handedOver:
		return fmt.Errorf("the offsets of topic %q were imported from app-id %q into another; run with that one", topic, l.App)
	case txn.None:
		return l.checkSoleApp(stored, topic, id)
	default:
		return nil
	}
}

func (l Ledger) checkSoleApp(stored txn.AppVersions, topic string, id int64) error {
	for _, e := range Entries(stored) {
		if e.App != l.App && e.Partition.Topic == topic && !Differ(stored.Of(e.App.TopicID(topic)), id) {
			return fmt.Errorf("the table holds topic %q under app-id %q, and app-id %q would ingest it again; "+
				"use that app-id, or take over with 'qbeast-ingest offsets import --from-app-id'", topic, e.App, l.App)
		}
	}
	return nil
}

// Check returns an error unless consuming can resume from the table without a
// jump. Other replicas move on meanwhile, so the table is read both before and after the metadata.
func (l Ledger) Check(before txn.AppVersions, metadata *Metadata, after txn.AppVersions) error {
	for _, topic := range metadata.Topics() {
		if err := l.checkTopic(after, topic, metadata.IDs[topic]); err != nil {
			return err
		}
	}
	for _, p := range metadata.Partitions() {
		extent := metadata.Extents[p]
		if next := extent.Next(l.Last(after, p)); next < extent.Start {
			return fmt.Errorf("retention deleted offsets %d to %d of %s before they were consumed; %s", next, extent.Start-1, p, resetAdvice)
		}
		if next := extent.Next(min(l.Last(before, p), l.Last(after, p))); next > extent.HighWatermark {
			return Truncated(p, next, extent.HighWatermark)
		}
	}
	return nil
}

// Truncated is the error for a partition whose log lost records that were consumed.
func Truncated(p Partition, next, end int64) error {
	return fmt.Errorf("the log of %s was truncated to offset %d, after it had been consumed up to %d; %s", p, end, next, resetAdvice)
}

// Set returns the advances that make each partition resume at the given offset,
// in topics with the IDs of the metadata. With from, that app-id's replicas are fenced off for good.
func (l Ledger) Set(stored txn.AppVersions, next map[Partition]int64, metadata *Metadata, from App) ([]txn.Advance, error) {
	advances, after := map[string]txn.Advance{}, maps.Clone(stored)
	set := func(appID string, version int64) {
		if stored.Of(appID) != version {
			advances[appID], after[appID] = txn.Advance{AppID: appID, From: stored.Of(appID), To: version}, version
		}
	}
	// A topic that was made again may have fewer partitions. If it regains one, all of that is new.
	for _, e := range Entries(stored) {
		if _, exists := metadata.Extents[e.Partition]; e.App == l.App && !exists && !l.Applies(stored, metadata, e.Partition.Topic) {
			set(l.App.Offset(e.Partition), -1)
		}
	}
	for p, offset := range next {
		set(l.App.Offset(p), offset-1)
		set(l.App.TopicID(p.Topic), metadata.IDs[p.Topic])
		if stored.Of(l.App.epoch(p)) != txn.None {
			set(l.App.epoch(p), NoEpoch)
		}
		if from != "" {
			if Differ(stored.Of(from.TopicID(p.Topic)), metadata.IDs[p.Topic]) {
				return nil, fmt.Errorf("app-id %q consumed another topic of the name %q, so its offsets do not apply", from, p.Topic)
			}
			set(from.TopicID(p.Topic), handedOver)
		}
	}
	for _, topic := range metadata.Topics() {
		if err := l.checkSoleApp(after, topic, metadata.IDs[topic]); err != nil {
			return nil, err
		}
	}
	return sorted(advances), nil
}

// Applies reports whether the stored offsets of a topic are of the one that the brokers have now.
func (l Ledger) Applies(stored txn.AppVersions, metadata *Metadata, topic string) bool {
	return !Differ(l.version(stored, l.App.TopicID(topic)), metadata.IDs[topic])
}
