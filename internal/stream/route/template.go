package route

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A template is a table's location with {topic} in it, or {COLUMN}, or both.
var placeholder = regexp.MustCompile(`\{[^{}/]+\}`)

const (
	topicPlaceholder = "{topic}"
	// ownName stands in a template for the route's own table. No value can, since none starts with a dot.
	ownName = ".route"
)

// HasTopic reports whether each topic has a table of its own.
func HasTopic(template string) bool { return strings.Contains(template, topicPlaceholder) }

// WithTopic puts a topic's name in a template.
func WithTopic(template, topic string) string {
	return strings.ReplaceAll(template, topicPlaceholder, topic)
}

func columnPlaceholders(template string) []string {
	return slices.DeleteFunc(placeholder.FindAllString(template, -1), func(p string) bool { return p == topicPlaceholder })
}

// Column returns the column whose values name the tables, or "".
func Column(template string) string {
	if found := columnPlaceholders(template); len(found) > 0 {
		return strings.Trim(found[0], "{}")
	}
	return ""
}

// OwnTable returns the location of a route's own table. Without a column in the template, that is the template.
func OwnTable(template string) string {
	if column := Column(template); column != "" {
		return strings.Replace(template, "{"+column+"}", ownName, 1)
	}
	return template
}

// Check refuses a template that cannot be followed.
func Check(template string) error {
	found := columnPlaceholders(template)
	if len(found) > 1 {
		return fmt.Errorf("a table's location can name only one column, once, and has %s; join them in a column of shape.columns", strings.Join(found, " and "))
	}
	if _, rest, _ := strings.Cut(template, "{"+Column(template)+"}"); len(found) == 1 && strings.Contains(rest, ownName) {
		return fmt.Errorf("a table's location cannot have %s after %s; choose another", ownName, found[0])
	}
	return nil
}

// Match reports whether a template can give a location, and for which topic if it has {topic}.
func Match(template, location string) (topic string, ok bool) {
	values, ok := valuesIn(template, location)
	return values[topicPlaceholder], ok
}

// Placeholders returns those of a template, sorted, each once.
func Placeholders(template string) []string {
	return slices.Compact(slices.Sorted(slices.Values(placeholder.FindAllString(template, -1))))
}

// WithName puts a value in the template of a name in a catalog. A dot would part the name, and many catalogs refuse a hyphen.
func WithName(name, placeholder, value string) string {
	return strings.ReplaceAll(name, placeholder, strings.NewReplacer(".", "_", "-", "_").Replace(value))
}

// NameFor fills the template of a name in a catalog as a table's template was filled to give a location.
func NameFor(name, template, location string) string {
	values, _ := valuesIn(template, location)
	for placeholder, value := range values {
		if value != placeholder {
			name = WithName(name, placeholder, value)
		}
	}
	return name
}

// valuesIn returns what stands in a location for each placeholder of its template.
func valuesIn(template, location string) (_ map[string]string, ok bool) {
	var pattern strings.Builder
	names := placeholder.FindAllString(template, -1)
	for i, text := range placeholder.Split(template, -1) {
		pattern.WriteString(regexp.QuoteMeta(text))
		if i < len(names) {
			pattern.WriteString(`([\w.-]+|` + regexp.QuoteMeta(names[i]) + `)`)
		}
	}
	found, values := regexp.MustCompile("^"+pattern.String()+"$").FindStringSubmatch(location), map[string]string{}
	for i := 1; i < len(found); i++ {
		values[names[i-1]] = found[i]
	}
	return values, found != nil
}
