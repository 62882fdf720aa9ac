package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
)

// Glue's names for its errors.
const glueNotFound, glueExists = "EntityNotFoundException", "AlreadyExistsException"

// glue only points to a table's metadata file, and lists its columns for people.
type glue struct {
	client
	signer       SigV4
	endpoint, id string
}

// Glue returns AWS's Data Catalog. If endpoint is "", it is that of the region. If id is "", it is that of the credentials' account.
func Glue(endpoint, id string, transport http.RoundTripper, signer SigV4) Server {
	return glue{newClient(transport, signer), signer, strings.TrimRight(endpoint, "/"), id}
}

func (g glue) ask(ctx context.Context, action string, question object, answer any) error {
	endpoint := g.endpoint
	if endpoint == "" {
		settings, err := g.signer.settings(ctx)
		if err != nil {
			return err
		}
		endpoint = "https://glue." + settings.Region + ".amazonaws.com"
		if strings.HasPrefix(settings.Region, "cn-") {
			endpoint += ".cn"
		}
	}
	if g.id != "" {
		question["CatalogId"] = g.id
	}
	return g.call(ctx, endpoint+"/", http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {"AWSGlue." + action}}, question, answer)
}

func (g glue) Ping(ctx context.Context) error {
	if err := g.ask(ctx, "GetDatabases", object{"MaxResults": 1}, nil); !hasKind(err, "AccessDeniedException") { // A writer need not have the right to list.
		return err
	}
	return nil
}

// Table folds the name, as Glue does.
func (g glue) Table(name Name, files iceberg.Files) iceberg.Catalog {
	return glueTable{g, strings.ToLower(name[0]), strings.ToLower(name.table()), files}
}

type glueTable struct {
	glue
	database, name string
	files          iceberg.Files
}

// glueEntry is what is kept of a table's when it is updated.
type glueEntry struct {
	Description, Owner, VersionID string
	Parameters                    map[string]string
}

func (e *glueEntry) file() string { return e.Parameters["metadata_location"] }

func (t glueTable) String() string { return t.database + "." + t.name }

// entry returns nil if there is none.
func (t glueTable) entry(ctx context.Context) (*glueEntry, error) {
	var answer struct{ Table *glueEntry }
	if err := t.ask(ctx, "GetTable", object{"DatabaseName": t.database, "Name": t.name}, &answer); !hasKind(err, glueNotFound) {
		return answer.Table, err
	}
	return nil, nil
}

func (t glueTable) Load(ctx context.Context) (*iceberg.Table, error) {
	entry, err := t.entry(ctx)
	if entry == nil || err != nil {
		return nil, err
	}
	if _, isInside := t.files.Name(entry.file()); !isInside || !strings.EqualFold(entry.Parameters["table_type"], "iceberg") {
		return nil, fault.Permanent(fmt.Errorf("%s %w", t, iceberg.ErrForeign))
	}
	return t.files.ReadMetadata(ctx, entry.file())
}

var errMoved = errors.New("another writer has changed the table")

func (t glueTable) Commit(ctx context.Context, base *iceberg.Table, next *iceberg.Metadata) (*iceberg.Table, error) {
	// An update must name the version that it replaces, and the one before it did not return that.
	entry, err := t.entry(ctx)
	if err != nil {
		return nil, err
	} else if (entry == nil) != (base == nil) || base != nil && entry.file() != base.File {
		return nil, errMoved
	}
	made, err := t.files.WriteMetadata(ctx, next)
	if err != nil {
		return nil, err
	}
	parameters := map[string]string{}
	input := object{
		"Name": t.name, "TableType": "EXTERNAL_TABLE", "Parameters": parameters,
		"StorageDescriptor": object{"Location": next.Location, "Columns": glueColumns(next.Schema())},
	}
	question, action := object{"DatabaseName": t.database, "TableInput": input}, "CreateTable"
	if base != nil {
		maps.Copy(parameters, entry.Parameters)
		for key, text := range map[string]string{"Description": entry.Description, "Owner": entry.Owner} {
			if text != "" {
				input[key] = text
			}
		}
		// Glue limits how many old versions it keeps, and then refuses updates.
		parameters["previous_metadata_location"], question["VersionId"], question["SkipArchive"], action = base.File, entry.VersionID, true, "UpdateTable"
	}
	parameters["table_type"], parameters["metadata_location"] = "ICEBERG", made.File
	err = t.ask(ctx, action, question, nil)
	if base == nil && hasKind(err, glueNotFound) {
		if err = t.ask(ctx, "CreateDatabase", object{"DatabaseInput": object{"Name": t.database}}, nil); err == nil || hasKind(err, glueExists) {
			err = t.ask(ctx, action, question, nil)
		}
	}
	if name, _ := t.files.Name(made.File); fault.IsPermanent(err) { // It is certain not to be used, and each new attempt would leave another.
		_ = t.files.Store.Delete(ctx, name)
	}
	return made, err
}

func glueColumns(s iceberg.Schema) (columns []object) {
	for _, f := range s.Fields {
		columns = append(columns, object{"Name": f.Name, "Type": hiveType(f.Type), "Parameters": map[string]string{
			"iceberg.field.id": strconv.Itoa(int(f.ID)), "iceberg.field.optional": strconv.FormatBool(!f.Required), "iceberg.field.current": "true",
		}})
	}
	return columns
}

func hiveType(t iceberg.Type) string {
	switch t.Name {
	case "long":
		return "bigint"
	case "timestamptz":
		return "timestamp"
	case "list":
		return "array<" + hiveType(*t.Element) + ">"
	case "map":
		return "map<" + hiveType(*t.Key) + "," + hiveType(*t.Value) + ">"
	case "struct":
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = f.Name + ":" + hiveType(f.Type)
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	default:
		return t.Name
	}
}
