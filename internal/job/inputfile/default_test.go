package inputfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inputfile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/shape"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

// oneRow saves an id of 1 and a null note in each format, in a folder of that name, and returns the paths by format.
func oneRow(t *testing.T, folder string) map[string]string {
	t.Helper()
	type row struct {
		ID   int32   `parquet:"id"`
		Note *string `parquet:"note"`
	}
	folder = filepath.Join(t.TempDir(), folder)
	paths := map[string]string{"json": folder + "/f.json", "csv": folder + "/f.csv", "parquet": folder + "/f.parquet"}
	for _, err := range []error{
		os.Mkdir(folder, 0o700),
		os.WriteFile(paths["json"], []byte(`{"id":1,"note":null}`), 0o600),
		os.WriteFile(paths["csv"], []byte("id,note\n1,\n"), 0o600),
		parquet.WriteFile(paths["parquet"], []row{{ID: 1}}),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

func TestADefaultFillsAColumnThatAFileLacks(t *testing.T) {
	table := rowtest.WithDefaults(t, "id:long,note:string,n:long!,shop:string", map[string]string{"note": "'none'", "n": "7", "shop": "'web'"})
	for folder, shop := range map[string]string{"plain": `"web"`, "shop=a": `"a"`, "shop=": "null"} {
		for format, path := range oneRow(t, folder) {
			if got, err := load(inputfile.Options{}, table, path); got != `{"id":1,"note":null,"n":7,"shop":`+shop+`}` {
				t.Errorf("%s in %s: got %s, %v", format, folder, got, err)
			}
		}
	}
}

func TestTypesWidenAParquetColumnOrRefuseIt(t *testing.T) {
	path := oneRow(t, "plain")["parquet"]
	for declared, want := range map[string]string{"long": `{"id":1,"note":null}`, "timestamp(s)": `types declares "id" as timestamp, and the file has it as integer`} {
		rules, err := decode.ParseTypes(map[string]string{"id": declared})
		if err != nil {
			t.Fatal(err)
		}
		var notes string
		files, err := inputfile.Open(t.Context(), []string{path}, inputfile.Options{Decode: decode.Options{Rules: rules}, Note: func(text string) { notes += text }})
		if err != nil {
			t.Fatal(err)
		}
		s, err := files.Schema(nil)
		if err != nil || rules.Check(s.Root) != nil || notes != "" {
			t.Fatalf("%s: got %v, %v and the notes %q", declared, s, err, notes)
		}
		if got, err := read(files, s); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %s, %v", declared, got, err)
		}
	}
}

func TestOnlyAMistypedNameInShapeGetsAWarning(t *testing.T) {
	layout, err := record.Layout{Format: json.Format{}, Evolves: true}.WithShape(shape.Settings{Drop: []string{"id", "shop", "dai"}, Columns: []shape.Column{{Name: "one", Expression: "1"}}})
	if err != nil {
		t.Fatal(err)
	}
	for format, path := range oneRow(t, "shop=a") {
		files, err := inputfile.Open(t.Context(), []string{path}, inputfile.Options{Decode: layout.Format.Options()})
		if err != nil {
			t.Fatal(err)
		}
		loader, err := layout.NewLoader(rowtest.Schema(t, "note:string"), files.Schema)
		if err != nil {
			t.Fatal(err)
		}
		if got := loader.Warnings(files.Records(loader.Source)); len(got) != 1 || !strings.Contains(got[0], `there is no field "dai"`) {
			t.Errorf("%s: got %q", format, got)
		}
		if _, err := read(files, loader.Source); err != nil {
			t.Errorf("%s: %v", format, err)
		}
	}
}
