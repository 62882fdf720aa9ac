package protobuf

import (
	"embed"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	_ "google.golang.org/genproto/googleapis/type/calendarperiod" // Each of these registers a file of google/type.
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"
	"google.golang.org/protobuf/reflect/protoregistry"
)

//go:embed builtin
var confluentFiles embed.FS

// builtin finds a file that a schema may import without a reference, because Confluent's registry has it built in.
func builtin(name string) (protocompile.SearchResult, error) {
	if file, err := protoregistry.GlobalFiles.FindFileByPath(name); err == nil && strings.HasPrefix(name, "google/type/") {
		return protocompile.SearchResult{Desc: file}, nil
	}
	source, err := confluentFiles.Open("builtin/" + name)
	if err != nil {
		return protocompile.SearchResult{}, fmt.Errorf("import %q is not among the schema's references", name)
	}
	return protocompile.SearchResult{Source: source}, nil
}
