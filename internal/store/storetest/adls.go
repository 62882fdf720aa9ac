package storetest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/xml"
	"hash/crc64"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// The made-up account that [StartADLS] serves.
const (
	AzureAccount = "account"
	AzureKey     = "aHVzaA=="
)

// StartADLS serves one empty container on loopback until the test ends, and returns its account's endpoint. It checks no credentials.
//
// It has what Azurite lacks: folders are blobs that outlive their files, and a listing's first page is empty.
func StartADLS(tb testing.TB, container string, middleware ...func(http.Handler) http.Handler) string {
	tb.Helper()
	return serve(tb, &adls{container: container, blobs: map[string]*object{}}, middleware) + "/" + AzureAccount
}

type adls struct {
	container string
	mu        sync.Mutex
	blobs     map[string]*object
}

// AnswerAsAzure fails a request.
func AnswerAsAzure(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
}

func (a *adls) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	container, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"+AzureAccount+"/"), "/")
	data, err := io.ReadAll(r.Body)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch blob := a.blobs[name]; {
	case err != nil:
		w.WriteHeader(http.StatusInternalServerError)
	case container != a.container:
		AnswerAsAzure(w, http.StatusNotFound, "ContainerNotFound")
	case name == "":
		a.list(w, r)
	case r.Method == http.MethodPut:
		a.put(w, r, name, data)
	case blob == nil:
		AnswerAsAzure(w, http.StatusNotFound, "BlobNotFound")
	case r.Method == http.MethodDelete && blob.IsDir():
		AnswerAsAzure(w, http.StatusConflict, "DirectoryIsNotEmpty")
	case r.Method == http.MethodDelete:
		delete(a.blobs, name)
		w.WriteHeader(http.StatusAccepted)
	default:
		if blob.IsDir() {
			w.Header().Set("X-Ms-Meta-Hdi_isfolder", "true")
		}
		r.Header.Set("Range", r.Header.Get("X-Ms-Range"))
		if startsPast(r, blob) {
			AnswerAsAzure(w, http.StatusRequestedRangeNotSatisfiable, "InvalidRange")
			return
		}
		http.ServeContent(w, r, "", blob.modified, bytes.NewReader(blob.data))
	}
}

func startsPast(r *http.Request, o *object) bool {
	first, _, isRange := strings.Cut(strings.TrimPrefix(r.Header.Get("Range"), "bytes="), "-")
	offset, _ := strconv.Atoi(first)
	return isRange && offset >= len(o.data)
}

var azureCRC = crc64.MakeTable(0x9A6C9329AC4BC9B5)

func (a *adls) put(w http.ResponseWriter, r *http.Request, name string, data []byte) {
	switch sum := binary.LittleEndian.AppendUint64(nil, crc64.Checksum(data, azureCRC)); {
	case r.Header.Get("X-Ms-Content-Crc64") != base64.StdEncoding.EncodeToString(sum):
		AnswerAsAzure(w, http.StatusBadRequest, "Crc64Mismatch")
	case a.blobs[name] != nil && r.Header.Get("If-None-Match") == "*":
		AnswerAsAzure(w, http.StatusConflict, "BlobAlreadyExists")
	default:
		a.blobs[name] = &object{data: data, modified: time.Now()}
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			a.blobs[folder] = &object{mode: fs.ModeDir, modified: time.Now()}
		}
		w.WriteHeader(http.StatusCreated)
	}
}

// list shows a folder as a blob, and again as a prefix unless it is empty. A prefix that names a file gives that file.
func (a *adls) list(w http.ResponseWriter, r *http.Request) {
	type entry struct {
		Name     string
		Size     int    `xml:"Properties>Content-Length"`
		Modified string `xml:"Properties>Last-Modified,omitempty"`
		IsFolder bool   `xml:"Metadata>hdi_isfolder,omitempty"`
	}
	var page struct {
		XMLName    xml.Name `xml:"EnumerationResults"`
		Blobs      []entry  `xml:"Blobs>Blob"`
		Prefixes   []entry  `xml:"Blobs>BlobPrefix"`
		NextMarker string
	}
	prefix, marker := r.FormValue("prefix"), r.FormValue("marker")
	names := slices.Collect(maps.Keys(a.blobs))
	keys := keysUnder(names, prefix, r.FormValue("startFrom"))
	if file := strings.TrimSuffix(prefix, "/"); a.blobs[file] != nil && !a.blobs[file].IsDir() {
		keys = []string{file}
	}
	if keys, page.NextMarker = pageOf(keys, marker, r.FormValue("maxresults")); marker == "" {
		keys, page.NextMarker = nil, "0"
	}
	for _, key := range keys {
		if blob := a.blobs[key]; blob != nil {
			page.Blobs = append(page.Blobs, entry{key, len(blob.data), blob.modified.UTC().Format(http.TimeFormat), blob.IsDir()})
		} else {
			page.Prefixes = append(page.Prefixes, entry{Name: key})
		}
	}
	_ = xml.NewEncoder(w).Encode(page) // The client will say if it cannot read this.
}

// keysUnder returns, sorted, the keys and the folders directly under a prefix, of the names that are not before first.
func keysUnder(names []string, prefix, first string) (keys []string) {
	for _, name := range names {
		if rest, ok := strings.CutPrefix(name, prefix); ok && name >= first {
			keys = append(keys, prefix+strings.SplitAfter(rest, "/")[0])
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// pageOf returns the keys from a marker on, and the marker of the rest.
func pageOf(keys []string, marker, size string) (_ []string, next string) {
	start, _ := strconv.Atoi(marker)
	most, _ := strconv.Atoi(cmp.Or(size, "1000"))
	if end := start + most; end < len(keys) {
		return keys[start:end], strconv.Itoa(end)
	}
	return keys[min(start, len(keys)):], ""
}
