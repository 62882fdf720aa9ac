package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

const (
	leastMemoryPerPipeline = 16 << 20
	leastSessionTimeout    = 100 * time.Millisecond
)

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// Validate returns an error with a line for each setting that keeps the daemon from running.
func (c Config) Validate() error {
	var m mistakes
	m.require(len(c.Kafka.Brokers) > 0, "no brokers are given; set --brokers or kafka.brokers")
	for _, broker := range c.Kafka.Brokers {
		m.require(isAddress(broker) || !strings.Contains(broker, ":"), "broker %q is not host:port", broker)
	}
	m.require(c.Kafka.SessionTimeout >= leastSessionTimeout, "kafka.session_timeout must be at least %s", leastSessionTimeout)
	m.require(isAddress(c.Listen), "listen address %q is not host:port", c.Listen)
	m.require(len(c.Pipelines) > 0, "no pipeline is given")
	least := Size(leastMemoryPerPipeline * len(c.Pipelines))
	m.require(c.MemoryLimit >= least, "the memory limit is %s, and must be at least %s", c.MemoryLimit, least)

	for i, p := range c.Pipelines {
		found := p.check()
		found.require(!slices.ContainsFunc(c.Pipelines[:i], func(q Pipeline) bool { return q.Name == p.Name }),
			"two pipelines have this name; give each its own")
		for _, err := range found {
			if len(c.Pipelines) > 1 {
				err = fmt.Errorf("pipeline %q: %w", cmp.Or(p.Name, strconv.Itoa(i)), err)
			}
			m = append(m, err)
		}
	}
	return errors.Join(m...)
}

func (p Pipeline) check() (m mistakes) {
	m.require(len(p.Topics) > 0, "no topic is given; set --topic or topics")
	for _, topic := range p.Topics {
		m.require(topicName.MatchString(topic), "%q is not a Kafka topic name, which has only letters, digits, '.', '_' and '-'", topic)
	}
	m.require(p.Table != "", "no table is given; set --table or table")
	m.require(p.AppID != "", "the app-id must not be empty")
	m.require(p.Staging.FlushInterval > 0, "the flush interval must be above 0")
	if _, err := p.Index.Settings(); err != nil {
		m = append(m, err)
	}
	return m
}

// Settings returns the index settings in the form that the indexer takes.
func (i Index) Settings() (s indexer.Settings, err error) {
	s.CubeSize, s.ColumnStats = i.CubeSize, i.ColumnStats
	if i.Columns != "" {
		if s.Columns, err = indexer.ParseColumns(i.Columns); err != nil {
			return s, fmt.Errorf("columns to index: %w", err)
		}
	}
	if i.ColumnStats != "" {
		_, err = transform.ParseColumnStats(i.ColumnStats)
	}
	return s, err
}

func (p Pipeline) name() string {
	if p.Name != "" || p.Table == "" {
		return p.Name
	}
	return path.Base(filepath.ToSlash(p.Table))
}

func isAddress(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil
}

type mistakes []error

func (m *mistakes) require(ok bool, format string, args ...any) {
	if !ok {
		*m = append(*m, fmt.Errorf(format, args...))
	}
}
