package qbeast

import (
	"maps"
	"reflect"
	"strings"
	"testing"
)

func TestAnyIndexPropertyMakesAQbeastTable(t *testing.T) {
	m := newModel(t, "x:long")
	m.append(Settings{Columns: on(t, "x")}, `{"x":1}`)
	for property, value := range map[string]string{
		"columnsToIndex": "x", "columnstoindex": "x", "cubeSize": "5", "columnStats": `{"x_min":0}`,
		"qbeast.revision.0": m.properties["qbeast.revision.0"],
		"tableFormat":       "delta", "delta.appendOnly": "true",
	} {
		index, err := Load(map[string]string{property: value})
		must(t, err)
		if plain := property == "tableFormat" || property == "delta.appendOnly"; index.IsQbeast() == plain {
			t.Errorf("with %s, IsQbeast is %t", property, plain)
		}
	}
}

func TestPropertiesThatCannotBeHonouredAreNamed(t *testing.T) {
	for property, value := range map[string]string{
		"tableFormat": "hudi", "cubeSize": "0", "columnsToIndex": "x:zorder", "qbeast.revision.1": "{}", "qbeast.lastRevisionID": "3",
	} {
		_, err := Load(map[string]string{property: value})
		wantError(t, err, property)
	}
}

func TestSettingsComeFromTheProperties(t *testing.T) {
	m := newModel(t, "x:long,s:string")
	m.properties = map[string]string{"columnstoindex": "s:histogram,x", "cubesize": "7", "columnStats": `{"x_min":0,"x_max":9}`, "owner": "sales"}
	m.append(Settings{}, `{"x":1,"s":"k"}`)
	if got := m.properties["qbeast.revision.1"]; !strings.Contains(got, `"desiredCubeSize":7`) || !strings.Contains(got, `"minNumber":0,"maxNumber":9`) {
		t.Errorf("got the revision %s", got)
	}
	maps.DeleteFunc(m.properties, func(key, _ string) bool { return strings.HasPrefix(key, revisionPrefix) })
	if want := map[string]string{
		"columnsToIndex": "s:histogram,x:linear", "columnstoindex": "s:histogram,x:linear", "cubeSize": "7", "cubesize": "7",
		"columnStats": `{"x_min":0,"x_max":9}`, "tableFormat": "delta", "qbeast.lastRevisionID": "1", "owner": "sales",
	}; !maps.Equal(m.properties, want) {
		t.Errorf("got %v, want %v", m.properties, want)
	}
}

func TestBadSettingsAreExplained(t *testing.T) {
	for spec, reason := range map[string]string{
		"x,": "empty column name", "x,X": "listed twice", "x:tree": "not an index type", "a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q": "limit is 16",
	} {
		_, err := ParseColumns(spec)
		wantError(t, err, reason)
	}
	m := newModel(t, "price:long,y:long")
	refuses := func(reason string, given Settings) {
		t.Helper()
		_, err := m.writer(given)
		wantError(t, err, reason)
	}
	refuses("needs columns to index", Settings{})
	refuses(`no column "prize"`, Settings{Columns: on(t, "prize")})
	refuses(`"y_min" does not apply`, Settings{Columns: on(t, "price"), ColumnStats: `{"y_min":0}`})
	m.append(Settings{Columns: on(t, "price,y")}, `{"price":1}`)
	refuses("indexed on price:linear,y:linear, not y,price", Settings{Columns: on(t, "y,price")})
}

func TestTagsOfEveryAgeAreRead(t *testing.T) {
	want := Placement{2, []Block{{Cube: "wg", MinWeight: -5, MaxWeight: 6, Rows: 7}}}
	old := map[string]string{"revision": "2", "cube": "wg", "minWeight": "-5", "maxWeight": "6", "elementCount": "7", "state": "FLOODED", "mine": "x"}
	for _, tags := range []map[string]string{
		old, want.AsTags(),
		{"revision": "2", "blocks": `[{"cubeId":"wg","minWeight":-5,"maxWeight":6,"replicated":false,"elementCount":7}]`},
	} {
		if got, err := ParseTags(lookUp(tags)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%v: got %v and %v", tags, got, err)
		}
	}
	if got := want.Retag(old); !maps.Equal(got, map[string]string{
		"revision": "2", "blocks": `[{"cubeId":"wg","minWeight":-5,"maxWeight":6,"elementCount":7}]`, "mine": "x",
	}) {
		t.Errorf("got the tags %v", got)
	}
}

func TestTagsWithoutAnIndexMissNoCuts(t *testing.T) {
	if missing := new(Index).MissingCuts([]Block{{Cube: "AA", Rows: 1}}); missing != nil {
		t.Errorf("got %v", missing)
	}
}
