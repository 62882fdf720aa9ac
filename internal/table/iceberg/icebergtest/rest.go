package icebergtest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
)

const namespaces = "/v1/prefix/namespaces"

var (
	invalid  = &refusal{http.StatusBadRequest, "ValidationException"}
	conflict = &refusal{http.StatusConflict, "CommitFailedException"}
	absent   = &refusal{http.StatusNotFound, "NotFoundException"}
)

// question has the fields of every request's body.
type question struct {
	Namespace      []string
	Name, Location string
	Schema         iceberg.Schema
	Properties     map[string]string
	Requirements   []requirement
	Updates        []update
}

type requirement struct {
	Type, UUID string
	SnapshotID int64 `json:"snapshot-id"`
	SchemaID   int   `json:"current-schema-id"`
	SpecID     int   `json:"default-spec-id"`
}

func (r requirement) holds(m *iceberg.Metadata) bool {
	return map[string]bool{
		"assert-table-uuid": r.UUID == m.UUID, "assert-ref-snapshot-id": r.SnapshotID == m.CurrentSnapshotID,
		"assert-current-schema-id": r.SchemaID == m.CurrentSchemaID, "assert-default-spec-id": r.SpecID == m.DefaultSpecID,
	}[r.Type]
}

type update struct {
	Action      string
	Schema      iceberg.Schema
	Spec        iceberg.Spec
	Snapshot    iceberg.Snapshot
	Updates     map[string]string
	Ref         string  `json:"ref-name"`
	SchemaID    int     `json:"schema-id"`
	SpecID      int     `json:"spec-id"`
	SnapshotID  int64   `json:"snapshot-id"`
	SnapshotIDs []int64 `json:"snapshot-ids"`
}

// apply reports whether the update is valid.
func (u update) apply(m *iceberg.Metadata) bool {
	switch u.Action {
	case "add-schema":
		u.Schema.ID = m.Schemas[len(m.Schemas)-1].ID + 1
		isKnown := slices.ContainsFunc(m.Schemas, func(s iceberg.Schema) bool { return reflect.DeepEqual(s.Fields, u.Schema.Fields) })
		m.Schemas = append(m.Schemas, u.Schema)
		return !isKnown
	case "set-current-schema":
		if m.CurrentSchemaID = u.SchemaID; u.SchemaID == -1 {
			m.CurrentSchemaID = m.Schemas[len(m.Schemas)-1].ID
		}
		return m.Schema().Fields != nil
	case "add-spec":
		m.Specs = append(m.Specs, u.Spec)
	case "set-default-spec":
		m.DefaultSpecID = u.SpecID
		return m.Spec().Fields != nil
	case "set-properties":
		maps.Copy(m.Properties, u.Updates)
	case "add-snapshot":
		isNext := u.Snapshot.SequenceNumber > m.LastSequenceNumber
		m.Snapshots, m.LastSequenceNumber = append(m.Snapshots, u.Snapshot), u.Snapshot.SequenceNumber
		return isNext
	case "set-snapshot-ref":
		m.Refs = maps.Collect(maps.All(m.Refs))
		m.Refs[u.Ref] = iceberg.Ref{SnapshotID: u.SnapshotID, Type: "branch"}
		m.CurrentSnapshotID = m.Refs[iceberg.MainBranch].SnapshotID
		return m.Snapshot(u.SnapshotID) != nil
	case "remove-snapshots":
		m.Snapshots = slices.DeleteFunc(m.Snapshots, func(s iceberg.Snapshot) bool { return slices.Contains(u.SnapshotIDs, s.ID) })
	default:
		return false
	}
	return true
}

func (c *Catalog) rest(r *http.Request, body []byte) (object, *refusal) {
	var q question
	isPost := r.Method == http.MethodPost
	if isPost && json.Unmarshal(body, &q) != nil {
		return nil, invalid
	}
	path, isInside := strings.CutPrefix(strings.ReplaceAll(r.URL.Path, "\x1f", "."), namespaces+"/")
	namespace, table, isOfTables := strings.Cut(path, "/tables")
	name := namespace + "." + strings.TrimPrefix(table, "/") + q.Name
	switch t := c.tables[name]; {
	case r.URL.Path == "/v1/config":
		return object{"overrides": object{"prefix": "prefix"}}, nil
	case r.URL.Path == namespaces && isPost:
		if slices.Contains(c.namespaces, strings.Join(q.Namespace, ".")) {
			return nil, conflict
		}
		c.namespaces = append(c.namespaces, strings.Join(q.Namespace, "."))
		return object{}, nil
	case r.URL.Path == namespaces:
		return object{}, nil
	case !isInside, !slices.Contains(c.namespaces, namespace), table != "" && t == nil:
		return nil, absent
	case !isOfTables:
		return object{}, nil
	case table == "" && t != nil:
		return nil, conflict
	case table == "":
		return c.write(r.Context(), name, &entry{}, created(q))
	case isPost:
		return c.commit(r.Context(), name, t, q)
	default:
		return t.answer(), nil
	}
}

func (e *entry) answer() object {
	return object{"metadata-location": e.files[len(e.files)-1], "metadata": e.metadata}
}

// created gives the columns other IDs than it was sent, as a server may.
func created(q question) *iceberg.Metadata {
	m := iceberg.New(q.Location)
	for i := range q.Schema.Fields {
		q.Schema.Fields[i].ID = int32(len(q.Schema.Fields) - i)
	}
	q.Schema.ID = 0
	m.Schemas, m.Properties = []iceberg.Schema{q.Schema}, q.Properties
	return m
}

func (c *Catalog) commit(ctx context.Context, name string, t *entry, q question) (object, *refusal) {
	if slices.ContainsFunc(q.Requirements, func(r requirement) bool { return !r.holds(t.metadata) }) {
		return nil, conflict
	}
	next := (&iceberg.Table{Metadata: t.metadata, File: t.files[len(t.files)-1]}).Next()
	for _, u := range q.Updates {
		if !u.apply(next) {
			return nil, invalid
		}
	}
	return c.write(ctx, name, t, next)
}

func (c *Catalog) write(ctx context.Context, name string, t *entry, m *iceberg.Metadata) (object, *refusal) {
	file := fmt.Sprintf("%s/%05d-%s.metadata.json", iceberg.Root, len(t.files), m.UUID)
	text, err := json.Marshal(m)
	if err == nil {
		err = c.Stores(strings.TrimPrefix(m.Location, "file://")).Put(context.WithoutCancel(ctx), file, text)
	}
	if err != nil {
		return nil, &refusal{http.StatusInternalServerError, err.Error()}
	}
	c.tables[name] = &entry{files: append(t.files, m.Location+"/"+file), metadata: m}
	return c.tables[name].answer(), nil
}
