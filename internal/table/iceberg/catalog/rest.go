package catalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
)

// rest is a server of Iceberg's REST protocol.
type rest struct {
	client
	uri, warehouse string
	routes         atomic.Pointer[routes]
}

// routes are what the server's config says of its paths.
type routes struct{ namespaces, separator string }

// REST returns the catalog at uri. The warehouse may be "", and auth nil.
func REST(uri, warehouse string, transport http.RoundTripper, auth Auth) Server {
	return &rest{client: newClient(transport, auth), uri: strings.TrimRight(uri, "/"), warehouse: warehouse}
}

func (r *rest) ask(ctx context.Context, url string, question, answer any) error {
	return r.call(ctx, url, http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}, question, answer)
}

func (r *rest) findRoutes(ctx context.Context) (*routes, error) {
	if known := r.routes.Load(); known != nil {
		return known, nil
	}
	address := r.uri + "/v1/config"
	if r.warehouse != "" {
		address += "?" + url.Values{"warehouse": {r.warehouse}}.Encode()
	}
	var config struct{ Defaults, Overrides map[string]string }
	if err := r.ask(ctx, address, nil, &config); hasStatus(err, http.StatusNotFound) {
		return nil, fmt.Errorf("%w; check catalog.uri, which ends before /v1, and catalog.warehouse", err)
	} else if err != nil {
		return nil, err
	}
	found := &routes{r.uri + "/v1/namespaces", cmp.Or(config.Overrides["namespace-separator"], "%1F")}
	if prefix := strings.Trim(cmp.Or(config.Overrides["prefix"], config.Defaults["prefix"]), "/"); prefix != "" {
		found.namespaces = r.uri + "/v1/" + prefix + "/namespaces"
	}
	r.routes.Store(found)
	return found, nil
}

func (r *routes) namespace(levels []string) string {
	escaped := make([]string, len(levels))
	for i, level := range levels {
		escaped[i] = url.PathEscape(level)
	}
	return r.namespaces + "/" + strings.Join(escaped, r.separator)
}

func (r *routes) table(name Name) string {
	return r.namespace(name.namespace()) + "/tables/" + url.PathEscape(name.table())
}

func (r *rest) Ping(ctx context.Context) error {
	routes, err := r.findRoutes(ctx)
	if err != nil {
		return err
	}
	if err := r.ask(ctx, routes.namespaces, nil, nil); !hasStatus(err, http.StatusForbidden) { // A writer need not have the right to list.
		return err
	}
	return nil
}

func (r *rest) Table(name Name, files iceberg.Files) iceberg.Catalog {
	return restTable{r, name, files}
}

type restTable struct {
	*rest
	name  Name
	files iceberg.Files
}

func (t restTable) String() string { return t.name.String() }

// askForTable is for the calls whose answer is a table.
func (t restTable) askForTable(ctx context.Context, url string, question any) (*iceberg.Table, error) {
	var answer struct {
		File     string `json:"metadata-location"`
		Metadata *iceberg.Metadata
	}
	if err := t.ask(ctx, url, question, &answer); err != nil {
		return nil, err
	} else if answer.Metadata == nil {
		return nil, fault.Permanent(fmt.Errorf("the catalog gives no metadata for %s; check catalog.uri", t))
	}
	return &iceberg.Table{Metadata: answer.Metadata, File: answer.File}, nil
}

func (t restTable) Load(ctx context.Context) (*iceberg.Table, error) {
	routes, err := t.findRoutes(ctx)
	if err != nil {
		return nil, err
	}
	found, err := t.askForTable(ctx, routes.table(t.name), nil)
	if hasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	return found, err
}

// object is one of the protocol's many small messages.
type object map[string]any

func (t restTable) Commit(ctx context.Context, base *iceberg.Table, next *iceberg.Metadata) (*iceberg.Table, error) {
	routes, err := t.findRoutes(ctx)
	if err == nil && base == nil {
		base, err = t.create(ctx, routes, next)
	}
	if err != nil {
		return nil, err
	}
	var parent *int64
	if current := base.Current(); current != nil {
		parent = &current.ID
	}
	made, err := t.askForTable(ctx, routes.table(t.name), object{
		"identifier": object{"namespace": t.name.namespace(), "name": t.name.table()},
		"requirements": []object{
			{"type": "assert-table-uuid", "uuid": base.UUID},
			{"type": "assert-ref-snapshot-id", "ref": iceberg.MainBranch, "snapshot-id": parent},
			{"type": "assert-current-schema-id", "current-schema-id": base.CurrentSchemaID},
			{"type": "assert-default-spec-id", "default-spec-id": base.DefaultSpecID},
		},
		"updates": updates(base.Metadata, next),
	})
	if err == nil {
		t.deleteOldFiles(ctx, base, made)
	}
	return made, err
}

// create makes the table without partitions, since the server numbers the fields afresh. The first commit sets both right.
func (t restTable) create(ctx context.Context, routes *routes, m *iceberg.Metadata) (*iceberg.Table, error) {
	levels := t.name.namespace()
	for depth := range levels {
		err := t.ask(ctx, routes.namespace(levels[:depth+1]), nil, nil)
		if hasStatus(err, http.StatusNotFound) {
			err = t.ask(ctx, routes.namespaces, object{"namespace": levels[:depth+1], "properties": object{}}, nil)
		}
		if err != nil && !hasStatus(err, http.StatusConflict) {
			return nil, fmt.Errorf("namespace %s: %w", Name(levels[:depth+1]), err)
		}
	}
	properties := maps.Clone(m.Properties)
	properties["format-version"] = "2"
	return t.askForTable(ctx, routes.namespace(levels)+"/tables", object{"name": t.name.table(), "location": m.Location, "schema": m.Schema(), "properties": properties})
}

// updates returns what makes next of base.
func updates(base, next *iceberg.Metadata) (all []object) {
	const justAdded = -1
	columns, isKnown := next.Schema(), false
	if columns.ID, isKnown = base.SchemaID(columns.Fields); !isKnown {
		all = append(all, object{"action": "add-schema", "schema": columns, "last-column-id": max(base.LastColumnID, next.LastColumnID)},
			object{"action": "set-current-schema", "schema-id": justAdded})
	} else if columns.ID != base.CurrentSchemaID {
		all = append(all, object{"action": "set-current-schema", "schema-id": columns.ID})
	}
	if !slices.ContainsFunc(base.Specs, func(s iceberg.Spec) bool { return s.ID == next.DefaultSpecID }) {
		all = append(all, object{"action": "add-spec", "spec": next.Spec()})
	}
	if next.DefaultSpecID != base.DefaultSpecID {
		all = append(all, object{"action": "set-default-spec", "spec-id": next.DefaultSpecID})
	}
	changed := maps.Clone(next.Properties)
	maps.DeleteFunc(changed, func(key, value string) bool { return base.Properties[key] == value })
	if len(changed) > 0 {
		all = append(all, object{"action": "set-properties", "updates": changed})
	}
	for _, s := range next.Snapshots {
		if base.Snapshot(s.ID) == nil {
			// A table that was only just created is younger than its first snapshot.
			s.SchemaID, s.TimestampMillis = columns.ID, max(s.TimestampMillis, base.LastUpdatedMillis)
			all = append(all, object{"action": "add-snapshot", "snapshot": s},
				object{"action": "set-snapshot-ref", "ref-name": iceberg.MainBranch, "type": "branch", "snapshot-id": s.ID})
		}
	}
	for _, s := range base.Snapshots {
		if next.Snapshot(s.ID) == nil { // Some servers take only one in each update.
			all = append(all, object{"action": "remove-snapshots", "snapshot-ids": []int64{s.ID}})
		}
	}
	return all
}

// deleteOldFiles takes the metadata files that have left the log. Not every server does.
func (t restTable) deleteOldFiles(ctx context.Context, base, made *iceberg.Table) {
	for _, item := range base.MetadataLog {
		isKept := item.File == made.File || slices.ContainsFunc(made.MetadataLog, func(kept iceberg.MetadataLogItem) bool { return kept.File == item.File })
		if name, _ := t.files.Name(item.File); !isKept && strings.HasPrefix(name, iceberg.Root+"/") && strings.HasSuffix(name, ".metadata.json") {
			_ = t.files.Store.Delete(ctx, name) // The commit stands either way, and a sweep reports a missing right.
		}
	}
}
