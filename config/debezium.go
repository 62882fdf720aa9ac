package config

import (
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/debezium"
)

// Debezium repeats what the connector's own settings say about its events.
type Debezium struct {
	UnavailableValue string `key:"unavailable_value" default:"__debezium_unavailable_value" help:"The connector's unavailable.value.placeholder. A column that has it keeps the value of the key's last row."`
}

func (k *checker) debezium(d Debezium) {
	if _, err := debezium.NewPlaceholder(d.UnavailableValue); err != nil {
		k.add("debezium.unavailable_value", fmt.Errorf("debezium.unavailable_value: %w", err))
	}
}
