package config

import (
	"cmp"
	"fmt"
	"log/slog"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
)

const hidden = "<hidden>"

// credentials reaches to an address's last @, because a token may stand for the user, and a password may have a slash in it.
var credentials = regexp.MustCompile(`^(\w+://)?.*@`)

// signature is that of a SAS token.
var signature = regexp.MustCompile(`([?&]sig=).*`)

func withoutCredentials(address string) string {
	return credentials.ReplaceAllString(signature.ReplaceAllString(address, "${1}"+hidden), "${1}"+hidden+"@")
}

func (k key) isAddress() bool {
	return slices.Contains([]string{"kafka.brokers", "kafka.sasl.token_url", "schema_registry.url", "schema_registry.token_url", "s3.endpoint", "azure.endpoint", "gcs.endpoint", "gcs.emulator"}, k.name)
}

// MarshalYAML writes every key as a config file would have it, with secrets hidden.
func (c Config) MarshalYAML() (any, error) {
	root, err := mappingOf(keysOf(&c))
	pipelines := &yaml.Node{Kind: yaml.SequenceNode}
	for _, p := range c.Pipelines {
		pipeline, pipelineErr := mappingOf(keysOf(&p))
		hooks := &yaml.Node{Kind: yaml.SequenceNode}
		for _, h := range p.Hooks {
			hook, hookErr := mappingOf(keysOf(&h))
			hooks.Content, err = append(hooks.Content, hook), cmp.Or(err, hookErr)
		}
		put(pipeline, hooksKey, hooks)
		pipelines.Content, err = append(pipelines.Content, pipeline), cmp.Or(err, pipelineErr)
	}
	put(root, pipelinesKey, pipelines)
	return root, err
}

func mappingOf(keys []key) (*yaml.Node, error) {
	root := &yaml.Node{Kind: yaml.MappingNode}
	for _, k := range keys {
		// Of a secret's two keys, only the one in use is shown.
		if secret, ok := reflect.TypeAssert[Secret](k.value); ok && k.isFile != (secret.file != "") {
			continue
		}
		value := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
		if shown := k.shown(); shown != nil {
			if err := value.Encode(shown); err != nil {
				return root, err
			}
		}
		if value.Kind == yaml.SequenceNode {
			value.Style = yaml.FlowStyle
		}
		put(root, k.name, value)
	}
	return root, nil
}

// put adds a value to a mapping under a dotted name.
func put(mapping *yaml.Node, name string, value *yaml.Node) {
	name, rest, nested := strings.Cut(name, ".")
	if last := len(mapping.Content) - 2; last < 0 || mapping.Content[last].Value != name {
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name}, &yaml.Node{Kind: yaml.MappingNode})
	}
	if slot := &mapping.Content[len(mapping.Content)-1]; nested {
		put(*slot, rest, value)
	} else {
		*slot = value
	}
}

// shown returns the key's value for the YAML encoder, or nil if it is unset.
func (k key) shown() any {
	switch value := k.value.Interface().(type) {
	case Secret:
		if !value.IsSet() {
			return nil
		}
		return cmp.Or(value.file, hidden)
	case Size:
		return exactSize(value)
	case time.Duration:
		return value.String()
	case slog.Level:
		return strings.ToLower(value.String())
	case bool:
		return value
	case string:
		if value != "" && k.isAddress() || store.CheckNoKeys(value) != nil {
			return withoutCredentials(value)
		}
	case []string:
		if len(value) > 0 && k.isAddress() {
			addresses := make([]string, len(value))
			for i, address := range value {
				addresses[i] = withoutCredentials(address)
			}
			return addresses
		}
	}
	if k.value.IsZero() {
		return nil
	}
	return k.value.Interface()
}

// exactSize does not round, unlike [Size.String].
func exactSize(size Size) string {
	for i, unit := range slices.Backward([]string{"KiB", "MiB", "GiB"}) {
		if bytes := Size(1) << (10 * (i + 1)); size > 0 && size%bytes == 0 {
			return fmt.Sprintf("%d%s", size/bytes, unit)
		}
	}
	return strconv.FormatInt(int64(size), 10)
}
