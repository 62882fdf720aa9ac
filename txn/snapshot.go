package txn

import (
	"iter"
	"maps"
	"math"
	"slices"
	"sync"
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
	// files are keyed by decoded path. A path may also have tombstones, for its earlier deletion vectors.
	files      map[string]*File
	tombstones tombstones
	txns       map[string]*AppTxn
	domains    map[string]*DomainMetadata
	// last is the commit of Version. It is empty if clean-up has left only a checkpoint.
	last commit
	// support is the answer of [Snapshot.Supported], worked out once for each protocol and metadata.
	support func() error
	// changed has the files added or removed since [Log.Changes].
	changed map[string]struct{}
}

func newSnapshot() *Snapshot {
	return &Snapshot{
		Version: -1, files: map[string]*File{}, tombstones: tombstones{loose: removes{}},
		txns: map[string]*AppTxn{}, domains: map[string]*DomainMetadata{}, changed: map[string]struct{}{},
	}
}

func (s *Snapshot) apply(a Action) {
	switch {
	case a.Add != nil:
		s.add(Pack(a.Add))
	case a.Remove != nil:
		file := a.Remove.logicalFile()
		s.tombstones.loose[file], s.changed[file.path] = a.Remove, struct{}{}
		if s.has(file) {
			delete(s.files, file.path)
		}
	case a.Txn != nil:
		s.txns[a.Txn.AppID] = a.Txn
	case a.Metadata != nil:
		s.setRules(s.protocol, a.Metadata)
	case a.Protocol != nil:
		s.setRules(a.Protocol, s.Metadata)
	case a.DomainMetadata != nil && a.DomainMetadata.Removed:
		delete(s.domains, a.DomainMetadata.Domain)
	case a.DomainMetadata != nil:
		s.domains[a.DomainMetadata.Domain] = a.DomainMetadata
	}
}

func (s *Snapshot) add(f *File) {
	path := DecodePath(f.Path)
	s.files[path], s.changed[path] = f, struct{}{}
	delete(s.tombstones.loose, logicalFile{path, f.DeletionVector.ID()})
}

func (s *Snapshot) has(file logicalFile) bool {
	add := s.files[file.path]
	return add != nil && add.DeletionVector.ID() == file.vectorID
}

func (s *Snapshot) setRules(p *Protocol, m *Metadata) {
	s.protocol, s.Metadata = p, m
	s.support = sync.OnceValue(func() error { return supported(p, m) })
}

func (s *Snapshot) applyCommit(c commit) {
	for _, action := range c.actions {
		s.apply(action)
	}
	s.tombstones.tidy(s.files)
	s.last = c
	s.Version++
}

// Files yields the table's data files, in no order. It unpacks each as it goes.
func (s *Snapshot) Files() iter.Seq[*Add] {
	return func(yield func(*Add) bool) {
		for _, f := range s.files {
			if !yield(f.Add()) {
				return
			}
		}
	}
}

// Tombstones yields the files that were removed, in no order. Those past [Snapshot.FileRetention] may be missing.
// A file whose deletion vector has changed is among them, with its old vector, and among [Snapshot.Files] too.
// Of such tombstones, only the last to name each data file and each file of vectors is sure to be there.
//
// They are those of this version, even if the log has moved on by the time that they are read.
func (s *Snapshot) Tombstones() iter.Seq[*Remove] {
	removed, live := s.tombstones.clone(), s.fileList()
	return func(yield func(*Remove) bool) { maps.Values(removed.unpack(live))(yield) }
}

func (s *Snapshot) fileList() []*File {
	return slices.AppendSeq(make([]*File, 0, len(s.files)), maps.Values(s.files))
}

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
