package txn

import (
	"iter"
	"maps"
	"math"
)

// None is the version of an application that has never committed.
const None int64 = math.MinInt64

// Snapshot is the state of a table at one version. It changes as its [Log] moves on.
// The actions that it hands out never change, and must not be changed.
type Snapshot struct {
	// Version is -1, and Metadata nil, if there is no table yet.
	Version  int64
	Metadata *Metadata

	protocol *Protocol
	// files and tombstones are keyed by decoded path.
	files      map[string]*Add
	tombstones map[string]*Remove
	txns       map[string]*AppTxn
	domains    map[string]*DomainMetadata
	// info describes the last commit, unless the state came from a checkpoint.
	info *CommitInfo
	// changed has the files added or removed since [Log.Changes].
	changed map[string]struct{}
}

func newSnapshot() *Snapshot {
	return &Snapshot{
		Version: -1, files: map[string]*Add{}, tombstones: map[string]*Remove{},
		txns: map[string]*AppTxn{}, domains: map[string]*DomainMetadata{}, changed: map[string]struct{}{},
	}
}

func (s *Snapshot) apply(a Action) {
	switch {
	case a.Add != nil:
		path := DecodePath(a.Add.Path)
		s.files[path], s.changed[path] = a.Add, struct{}{}
		delete(s.tombstones, path)
	case a.Remove != nil:
		path := DecodePath(a.Remove.Path)
		s.tombstones[path], s.changed[path] = a.Remove, struct{}{}
		delete(s.files, path)
	case a.Txn != nil:
		s.txns[a.Txn.AppID] = a.Txn
	case a.Metadata != nil:
		s.Metadata = a.Metadata
	case a.Protocol != nil:
		s.protocol = a.Protocol
	case a.CommitInfo != nil:
		s.info = a.CommitInfo
	case a.DomainMetadata != nil && a.DomainMetadata.Removed:
		delete(s.domains, a.DomainMetadata.Domain)
	case a.DomainMetadata != nil:
		s.domains[a.DomainMetadata.Domain] = a.DomainMetadata
	}
}

func (s *Snapshot) applyCommit(actions []Action) {
	s.info = nil
	for _, action := range actions {
		s.apply(action)
	}
	s.Version++
}

// Files yields the table's data files, in no order.
func (s *Snapshot) Files() iter.Seq[*Add] { return maps.Values(s.files) }

// AppVersions returns how far each application has got.
func (s *Snapshot) AppVersions() AppVersions {
	versions := make(AppVersions, len(s.txns))
	for id, txn := range s.txns {
		versions[id] = txn.Version
	}
	return versions
}

// AppVersions maps application IDs to their versions.
type AppVersions map[string]int64

// Of returns the version of an application, or [None].
func (v AppVersions) Of(appID string) int64 {
	if version, ok := v[appID]; ok {
		return version
	}
	return None
}

// Property returns a table property, or "".
func (s *Snapshot) Property(key string) string {
	if s.Metadata == nil {
		return ""
	}
	return s.Metadata.Configuration[key]
}
