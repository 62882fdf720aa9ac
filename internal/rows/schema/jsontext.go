package schema

const takesJSONKey = "qbeast.ingest.takesJSON"

// TakesJSON reports whether f is a string column that takes any JSON value: beside
// what every string column takes, it keeps an object or an array as its JSON text.
func (f Field) TakesJSON() bool {
	return f.Type.Kind == String && string(f.Metadata[takesJSONKey]) == "true"
}

// SetTakesJSON sets [Field.TakesJSON]. Delta stores it only for the field of a struct or of the row.
func (f *Field) SetTakesJSON(takes bool) {
	if takes {
		f.setMetadata(takesJSONKey, []byte("true"))
	} else {
		f.setMetadata(takesJSONKey, nil)
	}
}
