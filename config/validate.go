package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

const (
	leastMemoryPerPipeline = 16 << 20
	leastKafkaInterval     = 100 * time.Millisecond
	largestRecord          = 1 << 30
)

var (
	topicName     = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)
	extensionName = regexp.MustCompile(`^[a-zA-Z]+$`)
)

// Validate returns an error with a line for each setting that keeps the daemon from running.
func (c Config) Validate() error {
	var errs []error
	for _, m := range c.check(true) {
		errs = append(errs, m.err)
	}
	return errors.Join(errs...)
}

// mistake is a wrong or missing key, of the pipeline with that index or, if it is negative, of none.
type mistake struct {
	pipeline int
	key      string
	err      error
}

type checker struct {
	// daemon is unset for a command, which needs less.
	daemon   bool
	pipeline int
	// label names the pipeline, if there are many.
	label    string
	mistakes []mistake
}

func (k *checker) add(key string, err error) {
	if err != nil {
		k.mistakes = append(k.mistakes, mistake{k.pipeline, key, fmt.Errorf("%s%w", k.label, err)})
	}
}

func (k *checker) require(ok bool, key, format string, args ...any) {
	if !ok {
		k.add(key, fmt.Errorf(format, args...))
	}
}

func (c Config) check(daemon bool) []mistake {
	k := &checker{daemon: daemon, pipeline: -1}
	k.kafka(c.Kafka)
	k.registry(c.SchemaRegistry)
	k.url("s3.endpoint", c.S3.Endpoint)
	k.url("azure.endpoint", c.Azure.Endpoint)
	k.require(!strings.Contains(c.Azure.Endpoint, "?"), "azure.endpoint", "azure.endpoint cannot hold a SAS token; set azure.sas_token")
	k.url("gcs.endpoint", c.GCS.Endpoint)
	k.catalog(c.Catalog)
	k.require(isAddress(c.Listen), "listen", "listen address %q is not host:port", c.Listen)
	k.require(len(c.Pipelines) > 0, pipelinesKey, "no pipeline is given")
	k.require(c.StuckAfter > 0, "stuck_after", "stuck_after must be above 0")
	if c.Until != "" {
		until, err := literal.Time(c.Until)
		k.require(err == nil, "until", "until is %q, and must be a time such as 2026-01-31T00:00:00Z", c.Until)
		for _, p := range c.Pipelines {
			start, notTime := literal.Time(p.Start)
			k.require(err != nil || p.Start != "latest" && (notTime != nil || start.Before(until)), "until", "until is %s, which is not after start, %s", c.Until, p.Start)
		}
		k.require(!until.After(time.Now()), "until", "until is %s, which has not come yet; run this then", c.Until)
	}
	least := Size(leastMemoryPerPipeline * len(c.Pipelines))
	k.require(c.MemoryLimit >= least, "memory_limit", "the memory limit is %s, and must be at least %s", c.MemoryLimit, least)

	for i, p := range c.Pipelines {
		k.pipeline = i
		if len(c.Pipelines) > 1 {
			k.label = fmt.Sprintf("pipeline %q: ", cmp.Or(p.Name, strconv.Itoa(i)))
		}
		for _, other := range c.Pipelines[:i] {
			k.require(p.Name == "" || p.Name != other.Name, "name", "two pipelines have this name; give each its own")
			k.require(p.DeadLetters.Table == "" || !sameTable(p.DeadLetters.Table, other.DeadLetters.Table) || sameTable(p.Table, other.Table),
				"dead_letters.table", "two tables cannot share a dead-letter table")
			k.require(p.Group == "" || p.Group != other.Group || sameTable(p.Table, other.Table), "group", "two tables cannot share a group, which would split their records")
		}
		k.require(p.Format == "json" || c.SchemaRegistry.URL != "", "format", "format %s needs a registry; set --schema-registry or schema_registry.url", p.Format)
		k.source(p)
		k.shape(p.Shape)
		k.key(p)
		k.debezium(p.Debezium)
		k.require(p.Table != "" || !daemon, "table", "no table is given; set --table or table")
		k.destination(p)
		k.iceberg(c.Catalog, p, c.Pipelines[:i])
	}
	return k.mistakes
}

func (k *checker) kafka(c Kafka) {
	k.require(len(c.Brokers) > 0 || !k.daemon, "kafka.brokers", "no brokers are given; set --brokers or kafka.brokers")
	for _, broker := range c.Brokers {
		if strings.Contains(broker, "@") {
			k.add("kafka.brokers", errors.New("a broker's address cannot hold credentials; set kafka.sasl"))
			continue
		}
		k.require(isAddress(broker) || !strings.Contains(broker, ":"), "kafka.brokers", "broker %q is not host:port", broker)
	}
	k.require(c.SessionTimeout >= leastKafkaInterval, "kafka.session_timeout", "kafka.session_timeout must be at least %s", leastKafkaInterval)
	k.require(c.MetadataInterval >= leastKafkaInterval && c.MetadataInterval <= time.Hour, "kafka.metadata_interval", "kafka.metadata_interval must be from %s to 1h", leastKafkaInterval)
	k.tls("kafka.tls", c.TLS)
	k.url("kafka.sasl.token_url", c.SASL.TokenURL)
	for _, name := range slices.Sorted(maps.Keys(c.SASL.Extensions)) {
		k.require(extensionName.MatchString(name) && name != "auth", "kafka.sasl.extensions", "%q cannot name an extension, which takes only letters, and is not auth", name)
	}
	k.require(len(c.SASL.Extensions) == 0 || c.SASL.Mechanism == "oauthbearer", "kafka.sasl.extensions", "kafka.sasl.extensions needs the mechanism oauthbearer")
	switch s, signsIn := c.SASL, c.SASL.Username != "" && c.SASL.Password.IsSet(); s.Mechanism {
	case "none":
		k.require(s.Username == "" && !s.Password.IsSet() && !s.Token.IsSet(), "kafka.sasl.mechanism", "Kafka credentials are given, but no kafka.sasl.mechanism")
	case "oauthbearer":
		k.require(s.Token.IsSet() || s.TokenURL != "" && signsIn, "kafka.sasl.mechanism", "oauthbearer needs kafka.sasl.token, or token_url with username and password")
	case "aws-msk-iam":
	default:
		k.require(signsIn, "kafka.sasl.mechanism", "%s needs kafka.sasl.username and kafka.sasl.password", s.Mechanism)
	}
}

func (k *checker) registry(r SchemaRegistry) {
	k.tls("schema_registry.tls", r.TLS)
	k.url("schema_registry.url", r.URL)
	k.url("schema_registry.token_url", r.TokenURL)
	k.require(r.TokenURL == "" || r.Username != "" && r.Password.IsSet(), "schema_registry.token_url", "schema_registry.token_url needs the client's ID and secret, as username and password")
	k.require(r.LogicalCluster+r.IdentityPoolID == "" || r.TokenURL != "" || r.Token.IsSet(), "schema_registry", "logical_cluster and identity_pool_id need schema_registry.token or token_url")
}

func (k *checker) tls(key string, t TLS) {
	k.require(t.CertFile == "" == (t.KeyFile == ""), key, "%[1]s.cert_file and %[1]s.key_file go together", key)
	k.file(key+".ca_file", t.CAFile)
	k.file(key+".cert_file", t.CertFile)
	k.file(key+".key_file", t.KeyFile)
}

// file leaves a command alone, which may have no use for the daemon's files.
func (k *checker) file(key, path string) {
	if k.daemon && path != "" {
		_, err := os.Stat(path)
		k.require(err == nil, key, "%s: %w", key, err)
	}
}

// url does not repeat the text, which may hold a password.
func (k *checker) url(key, text string) {
	u, err := url.Parse(text)
	k.require(text == "" || err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https"), key, "%s must be a URL that starts with http:// or https://", key)
}

func (k *checker) source(p Pipeline) {
	k.require(len(p.Topics) > 0 || p.TopicPattern != "" || !k.daemon, "topics", "no topic is given; set --topic or topics")
	k.require(len(p.Topics) == 0 || p.TopicPattern == "", "topic_pattern", "give either topics or topic_pattern")
	for _, topic := range p.Topics {
		k.require(topicName.MatchString(topic), "topics", "%q is not a Kafka topic name, which has only letters, digits, '.', '_' and '-'", topic)
	}
	_, err := regexp.Compile(p.TopicPattern)
	k.add("topic_pattern", err)
	_, err = kafka.ParsePoint(p.Start)
	k.add("start", err)
	k.file("schema", p.Schema)
	_, err = decode.ParseTypes(p.Types)
	k.add("types", err)
	k.require(p.AppID != "", "app_id", "the app-id must not be empty")
	_, err = time.LoadLocation(p.Decode.TimeZone)
	k.require(err == nil, "decode.time_zone", "%q is not a time zone such as UTC or Europe/Madrid", p.Decode.TimeZone)
	k.require(p.Limits.RecordSize > 0 && p.Limits.RecordSize <= largestRecord, "limits.record_size", "limits.record_size must be above 0, and at most %s", Size(largestRecord))
	k.require(p.Limits.Nesting <= schema.MaxDepth, "limits.nesting", "limits.nesting must be at most %d", schema.MaxDepth)
}

func (k *checker) destination(p Pipeline) {
	k.add("table", store.CheckNoKeys(p.Table))
	k.add("table", route.Check(p.Table))
	k.require(p.DeadLetters.Table == "" || !k.daemon || route.HasTopic(p.DeadLetters.Table) == route.HasTopic(p.Table) && route.Column(p.DeadLetters.Table) == "",
		"dead_letters.table", "dead_letters.table needs {topic} just if table has it, and cannot name a column")
	k.add("dead_letters.table", store.CheckNoKeys(p.DeadLetters.Table))
	k.require(p.DeadLetters.Table == "" || !sameTable(p.DeadLetters.Table, p.Table), "dead_letters.table", "dead letters need a table of their own")
	k.add("table_properties", checkProperties(p.TableProperties))
	k.require(p.Retention.Column != "" || p.Retention.MaxAge == 0, "retention.max_age", "retention.max_age needs retention.column, which gives a row's age")
	k.require(p.Retention.Column == "" || p.Retention.MaxAge > 0, "retention.column", "retention.column needs a retention.max_age above 0")
	k.require(p.Staging.FlushInterval > 0, "staging.flush_interval", "the flush interval must be above 0")
	k.require(p.Staging.MaxPercent >= 0 && p.Staging.MaxPercent <= 100, "staging.max_percent", "staging.max_percent must be from 0 to 100")

	auto := strings.EqualFold(p.Index.Columns, "auto")
	if p.Index.Columns != "" && !auto {
		_, err := qbeast.ParseColumns(p.Index.Columns)
		k.add("index.columns", err)
	}
	if p.Index.ColumnStats != "" {
		_, err := qbeast.ParseColumnStats(p.Index.ColumnStats)
		k.add("index.column_stats", err)
		k.require(!auto, "index.column_stats", "column stats need named columns to index, not auto")
	}
	k.require(p.Index.AutoMax <= qbeast.MaxColumns, "index.auto_max", "index.auto_max must be at most %d", qbeast.MaxColumns)

	for i, h := range p.Hooks {
		key := hooksKey + "." + strconv.Itoa(i)
		k.require(h.Name != "" && !slices.ContainsFunc(p.Hooks[:i], func(other Hook) bool { return other.Name == h.Name }), key, "each hook needs a name of its own")
		k.require(len(h.Command) > 0 != h.URL.IsSet(), key, "hook %q needs either a command or a url", h.Name)
		k.require(h.Timeout > 0, key+".timeout", "the timeout of hook %q must be above 0", h.Name)
		address, _ := h.URL.Reveal() // Its file was read when it was set.
		k.url(key+".url", address)
	}
}

func (p Pipeline) name() string {
	if p.Name != "" || p.Table == "" || store.CheckNoKeys(p.Table) != nil {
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
