package storetest

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"
)

// StartGCS serves one empty bucket on loopback until the test ends, and returns its URL. It checks no credentials.
func StartGCS(tb testing.TB, bucket string, middleware ...func(http.Handler) http.Handler) string {
	tb.Helper()
	g, routes := &gcs{objects: map[string]*object{}}, http.NewServeMux()
	routes.HandleFunc("POST /upload/storage/v1/b/"+bucket+"/o", g.insert)
	routes.HandleFunc("GET /storage/v1/b/"+bucket+"/o", g.list)
	routes.HandleFunc("/storage/v1/b/"+bucket+"/o/{name}", g.serveObject)
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		AnswerAsGoogle(w, http.StatusNotFound, "The specified bucket does not exist.")
	})
	return serve(tb, routes, middleware)
}

type gcs struct {
	mu      sync.Mutex
	objects map[string]*object
}

// AnswerAsGoogle fails a request.
func AnswerAsGoogle(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]map[string]string{"error": {"message": message}}) // The client will say if it cannot read this.
}

func (g *gcs) insert(w http.ResponseWriter, r *http.Request) {
	name, data, err := readUpload(r)
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case err != nil:
		AnswerAsGoogle(w, http.StatusBadRequest, err.Error())
	case g.objects[name] != nil && r.URL.Query().Get("ifGenerationMatch") == "0":
		AnswerAsGoogle(w, http.StatusPreconditionFailed, "At least one of the pre-conditions you specified did not hold.")
	default:
		g.objects[name] = &object{data: data, modified: time.Now()}
		_, _ = io.WriteString(w, "{}")
	}
}

// readUpload takes a body of two parts: the object's description, and its data.
func readUpload(r *http.Request) (name string, data []byte, _ error) {
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	reader := multipart.NewReader(r.Body, parameters["boundary"])
	var parts [2][]byte
	for i := range parts {
		part, err := reader.NextPart()
		if err == nil {
			parts[i], err = io.ReadAll(part)
		}
		if err != nil {
			return "", nil, err
		}
	}
	var description struct {
		Name   string
		CRC32C []byte
	}
	sum := binary.BigEndian.AppendUint32(nil, crc32.Checksum(parts[1], crc32.MakeTable(crc32.Castagnoli)))
	if json.Unmarshal(parts[0], &description) != nil || !bytes.Equal(description.CRC32C, sum) {
		return "", nil, errors.New("the CRC32C does not match")
	}
	return description.Name, parts[1], nil
}

func (g *gcs) serveObject(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch o := g.objects[r.PathValue("name")]; {
	case o == nil:
		http.Error(w, "No such object: "+r.PathValue("name"), http.StatusNotFound)
	case r.Method == http.MethodDelete:
		delete(g.objects, r.PathValue("name"))
		w.WriteHeader(http.StatusNoContent)
	default:
		http.ServeContent(w, r, "", o.modified, bytes.NewReader(o.data))
	}
}

func (g *gcs) list(w http.ResponseWriter, r *http.Request) {
	type item struct {
		Name    string    `json:"name"`
		Size    int       `json:"size,string"`
		Updated time.Time `json:"updated"`
	}
	var page struct {
		Items    []item   `json:"items"`
		Prefixes []string `json:"prefixes"`
		Next     string   `json:"nextPageToken"`
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	keys := keysUnder(slices.Collect(maps.Keys(g.objects)), r.FormValue("prefix"), r.FormValue("startOffset"))
	keys, page.Next = pageOf(keys, r.FormValue("pageToken"), r.FormValue("maxResults"))
	for _, key := range keys {
		if o := g.objects[key]; o != nil {
			page.Items = append(page.Items, item{key, len(o.data), o.modified})
		} else {
			page.Prefixes = append(page.Prefixes, key)
		}
	}
	_ = json.NewEncoder(w).Encode(page) // The client will say if it cannot read this.
}
