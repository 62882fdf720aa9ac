// Package icebergtest has a stand-in for catalogs, and a reader that holds Iceberg snapshots against their Delta versions.
package icebergtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
)

// Catalog answers as a REST catalog and as Glue do, with the same tables.
type Catalog struct {
	// Stores returns that of a table's location. A REST catalog writes the metadata files itself.
	Stores func(location string) store.Store

	mu         sync.Mutex
	namespaces []string
	tables     map[string]*entry
}

type entry struct {
	// files are the metadata files that it has pointed to, the current one last.
	files []string
	// A table has metadata if it was made through REST, and parameters if through Glue.
	metadata   *iceberg.Metadata
	parameters map[string]string
}

// Files returns the URIs of all the metadata files that a table has had, the current one last.
func (c *Catalog) Files(name string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(cmp.Or(c.tables[name], &entry{}).files)
}

// Drop takes a table out, and leaves its files.
func (c *Catalog) Drop(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.tables, name)
}

// RoundTrip answers without a network, for a test on a fake clock.
func (c *Catalog) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	c.ServeHTTP(recorder, r)
	response := recorder.Result()
	response.Request = r
	return response, nil
}

// refusal is an answer that is not a success.
type refusal struct {
	status int
	kind   string
}

type object = map[string]any

func (c *Catalog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(cmp.Or(r.Body, io.NopCloser(&bytes.Buffer{})))
	if err != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tables == nil {
		c.tables = map[string]*entry{}
	}
	var answer object
	var refused *refusal
	if action, isGlue := strings.CutPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue."); !isGlue {
		if answer, refused = c.rest(r, body); refused != nil {
			answer = object{"error": object{"type": refused.kind, "message": "refused"}}
		}
	} else if answer, refused = c.glue(action, body); refused != nil {
		answer = object{"__type": refused.kind, "Message": "refused"}
	}
	if refused != nil {
		w.WriteHeader(refused.status)
	}
	_ = json.NewEncoder(w).Encode(answer) // The client may have gone.
}

func (c *Catalog) glue(action string, body []byte) (object, *refusal) {
	var q struct {
		DatabaseName, Name, VersionID string
		DatabaseInput                 struct{ Name string }
		TableInput                    struct {
			Name       string
			Parameters map[string]string
		}
	}
	refuse := func(kind string) (object, *refusal) { return nil, &refusal{http.StatusBadRequest, kind} }
	if json.Unmarshal(body, &q) != nil {
		return refuse("InvalidInputException")
	}
	name := q.DatabaseName + "." + cmp.Or(q.Name, q.TableInput.Name)
	switch t := c.tables[name]; {
	case action == "GetDatabases":
	case action == "CreateDatabase" && slices.Contains(c.namespaces, q.DatabaseInput.Name), action == "CreateTable" && t != nil:
		return refuse("AlreadyExistsException")
	case action == "CreateDatabase":
		c.namespaces = append(c.namespaces, q.DatabaseInput.Name)
	case !slices.Contains(c.namespaces, q.DatabaseName), action != "CreateTable" && t == nil:
		return refuse("EntityNotFoundException")
	case action == "GetTable":
		return object{"Table": object{"VersionId": strconv.Itoa(len(t.files)), "Parameters": t.parameters}}, nil
	case action == "UpdateTable" && q.VersionID != "" && q.VersionID != strconv.Itoa(len(t.files)):
		return refuse("ConcurrentModificationException")
	case action == "CreateTable", action == "UpdateTable":
		files := slices.Concat(cmp.Or(t, &entry{}).files, []string{q.TableInput.Parameters["metadata_location"]})
		c.tables[name] = &entry{files: files, parameters: q.TableInput.Parameters}
	default:
		return refuse(fmt.Sprint("UnknownOperationException: ", action))
	}
	return object{}, nil
}
