package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
)

// After any other error from [Log.Commit], as after these two, nothing was committed.
var (
	// ErrFenced means that another writer has moved one of the transaction's applications.
	ErrFenced = errors.New("another writer has committed from the same source")
	// ErrConflict means that another writer has changed what the transaction was made from.
	ErrConflict = errors.New("another writer has changed the table")
)

// ErrUndecided means that the commit may have landed, or may yet. Its data
// files must stay, and only the log can tell where its applications stand.
var ErrUndecided = errors.New("the outcome of the commit is unknown")

// Advance moves an application to a new version, if it still stands at From.
type Advance struct {
	AppID    string
	From, To int64
}

// Transaction is a change to a table.
type Transaction struct {
	Operation string
	// Parameters, Metrics and Tags go into the commit's [CommitInfo].
	Parameters, Metrics, Tags map[string]string

	// Metadata, if set, replaces the table's. The first commit needs it.
	// Setting delta.enableDeletionVectors in it raises the protocol, which shuts out readers that lack that feature.
	Metadata *Metadata
	Advances []Advance
	Adds     []*Add
	// Replaces are files that must still be in the table, with the same deletion vectors.
	// They are removed, unless they are added again with those.
	Replaces []*Add
	// Rearranges promises that the added files hold exactly the rows of the
	// replaced ones, so that streaming readers skip the commit.
	Rearranges bool
}

// Actions returns the transaction's changes to the table.
func (t *Transaction) Actions() (actions []Action) {
	now := time.Now().UnixMilli()
	if t.Metadata != nil {
		metadata := *t.Metadata
		metadata.PartitionColumns = append([]string{}, metadata.PartitionColumns...) // Never null.
		actions = append(actions, Action{Metadata: &metadata})
	}
	for _, a := range t.Advances {
		actions = append(actions, Action{Txn: &AppTxn{AppID: a.AppID, Version: a.To, LastUpdated: now}})
	}
	added := make(map[logicalFile]bool, len(t.Adds))
	for _, file := range t.Adds {
		add := *file
		add.DataChange, added[add.logicalFile()] = !t.Rearranges, true
		actions = append(actions, Action{Add: &add})
	}
	for _, file := range t.Replaces {
		if !added[file.logicalFile()] {
			actions = append(actions, Action{Remove: &Remove{
				Path: file.Path, DeletionTimestamp: now, DataChange: !t.Rearranges, ExtendedFileMetadata: true,
				PartitionValues: file.PartitionValues, Size: file.Size, DeletionVector: file.DeletionVector,
			}})
		}
	}
	return actions
}

// Result describes a commit that was made.
type Result struct {
	Version   int64
	LostRaces int
}

// errLostRace means that another writer created the version first.
var errLostRace = errors.New("the version was taken")

// Commit adds a version to the log. prepare returns the transaction to make on
// top of a snapshot, or an error to give up. It is called again after each lost race.
func (l *Log) Commit(ctx context.Context, prepare func(*Snapshot) (*Transaction, error)) (result Result, err error) {
	l.expireTombstones(ctx)
	err = retry.Race.While(ctx, func(err error) bool { return errors.Is(err, errLostRace) }, func() error {
		if result.LostRaces > 0 {
			if err := l.Refresh(ctx); err != nil {
				return err
			}
		}
		t, err := prepare(l.snapshot)
		if err != nil {
			return err
		}
		actions, err := l.snapshot.complete(t)
		if err != nil {
			return err
		}
		result.Version = l.snapshot.Version + 1
		err = l.create(ctx, result.Version, actions)
		if errors.Is(err, errLostRace) {
			result.LostRaces++
		}
		return err
	})
	return result, err
}

// complete checks t against the snapshot, and returns all the actions of its commit.
func (s *Snapshot) complete(t *Transaction) ([]Action, error) {
	if err := s.admit(t); err != nil {
		return nil, err
	}
	info := &CommitInfo{
		Timestamp: time.Now().UnixMilli(), Operation: t.Operation,
		OperationParameters: t.Parameters, OperationMetrics: t.Metrics, Tags: t.Tags,
		IsolationLevel: "Serializable", IsBlindAppend: len(t.Replaces) == 0,
		EngineInfo: "qbeast-ingest", TxnID: uuid.NewString(),
	}
	if t.Rearranges {
		info.IsolationLevel = "SnapshotIsolation"
	}
	actions := []Action{{CommitInfo: info}}
	if p := s.protocolAfter(t); p != nil {
		actions = append(actions, Action{Protocol: p})
	}
	if s.Version >= 0 {
		info.ReadVersion = new(s.Version)
	}
	if s.enabled("delta.enableInCommitTimestamps") {
		info.InCommitTimestamp = max(info.Timestamp, s.last.info().InCommitTimestamp+1)
	}
	return append(actions, t.Actions()...), nil
}

func (s *Snapshot) admit(t *Transaction) error {
	if err := s.checkChange(t); err != nil {
		return err
	}
	for _, a := range t.Advances {
		stored := None
		if txn := s.txns[a.AppID]; txn != nil {
			stored = txn.Version
		}
		if stored != a.From {
			return fmt.Errorf("%w: %q is at %s, and this batch began at %s", ErrFenced, a.AppID, versionText(stored), versionText(a.From))
		}
	}
	for _, file := range t.Replaces {
		if s.files[DecodePath(file.Path)] == nil {
			return fmt.Errorf("%w: %q was removed", ErrConflict, file.Path)
		} else if !s.has(file.logicalFile()) {
			return fmt.Errorf("%w: rows of %q were deleted", ErrConflict, file.Path)
		}
	}
	return nil
}

func versionText(version int64) string {
	if version == None {
		return "none"
	}
	return strconv.FormatInt(version, 10)
}

// create tries to create a version, and moves the snapshot past it whoever wins.
func (l *Log) create(ctx context.Context, version int64, actions []Action) error {
	text, err := encodeActions(actions)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	ours := newCommit(actions, text)
	if createErr := l.store.Create(ctx, commitPath(version), text); createErr != nil {
		// Even "it exists" may be our own write, after a retry whose first answer was lost.
		winner, err := l.read(ctx, version)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrUndecided, errors.Join(createErr, err))
		}
		if winner.info().TxnID != ours.info().TxnID {
			l.snapshot.applyCommit(winner)
			return errLostRace
		}
	}
	if err := l.confirm(ctx, version, ours); err != nil {
		return fmt.Errorf("%w: %w", ErrUndecided, err)
	}
	return nil
}

// confirm makes sure that readers will see the version that we created. After a long pause, its number may have
// been free only because clean-up removed it. Such a commit file is left to the next clean-up, since the same
// signs appear when the commit is real and other writers have checkpointed it meanwhile.
func (l *Log) confirm(ctx context.Context, version int64, ours commit) error {
	intact, err := l.isIntact(ctx)
	if err != nil {
		return err
	}
	if intact {
		l.snapshot.applyCommit(ours)
		l.verified = l.snapshot.lastCommit()
		return nil
	}
	if err := l.load(ctx); err != nil || l.loadedFrom < version {
		return err
	}
	// Version 0 gives the table a random ID, which every checkpoint repeats.
	if version == 0 && slices.ContainsFunc(ours.actions, func(a Action) bool { return a.Metadata != nil && a.Metadata.ID == l.snapshot.Metadata.ID }) {
		return nil
	}
	return fmt.Errorf("the log has a checkpoint past version %d, and may have been cleaned up", version)
}
