package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

const minimal = `kafka: {brokers: [localhost:9092]}
pipelines:
  - topics: [events]
    table: s3://lake/events
`

const twoPipelines = minimal + `  - {name: second, topics: orders, table: ./orders, staging: {size: 1MiB}}
`

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ingest.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// sourcesOf takes settings as KEY=VALUE. Those in upper case are the environment's.
func sourcesOf(t *testing.T, text string, settings ...string) Sources {
	t.Helper()
	environment := map[string]string{}
	sources := Sources{File: writeFile(t, text), Getenv: func(name string) string { return environment[name] }}
	for _, setting := range settings {
		if key, value, _ := strings.Cut(setting, "="); key == strings.ToUpper(key) {
			environment[key] = value
		} else {
			sources.Overrides = append(sources.Overrides, Override{Key: key, Value: value})
		}
	}
	return sources
}

func mustLoad(t *testing.T, text string, settings ...string) Config {
	t.Helper()
	c, err := Load(sourcesOf(t, text, settings...))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestDefaults(t *testing.T) {
	c := mustLoad(t, minimal)
	p := c.Pipelines[0]
	expect(t, fmt.Sprintln(c.Listen, c.Kafka.SessionTimeout, c.Profiling), "127.0.0.1:9464 45s false\n")
	expect(t, []string{p.Name, p.Format, p.Start, p.AppID, p.OnError}, []string{"events", "json", "earliest", "qbeast-ingest", "dead_letter"})
	expect(t, p.Staging, Staging{Size: 256 << 20, MaxAge: 15 * time.Minute, MaxPercent: 1, FlushInterval: 10 * time.Second})
	expect(t, p.Limits, Limits{16 << 20, 64, 1000, 500})
	expect(t, p.Index.CubeSize, 0) // A default never overrides the table.
}

func TestEachSourceOverridesThoseBeforeIt(t *testing.T) {
	const file = minimal + "s3: {region: file}\n"
	settings := []string{"AWS_DEFAULT_REGION=fallback", "AWS_REGION=aws"}
	expect(t, mustLoad(t, minimal, settings[0]).S3.Region, "fallback")
	expect(t, mustLoad(t, minimal, settings...).S3.Region, "aws")
	expect(t, mustLoad(t, file, settings...).S3.Region, "file")
	for _, setting := range []string{"QBEAST_INGEST_S3_REGION=ours", "s3.region=flag", "s3.region=last"} {
		settings = append(settings, setting)
		_, want, _ := strings.Cut(setting, "=")
		expect(t, mustLoad(t, file, settings...).S3.Region, want)
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]Size{"0": 0, "1000000": 1e6, "256MiB": 256 << 20, "1GB": 1e9, "1.5 KiB": 1536, "512Mi": 512 << 20} {
		expect(t, mustLoad(t, minimal, "staging.size="+text).Pipelines[0].Staging.Size, want)
	}
}

func TestOverridesReachPipelinesHooksAndProperties(t *testing.T) {
	c := mustLoad(t, twoPipelines, "pipelines.events.staging.size=2MiB", "pipelines.1.format=JSON",
		"pipelines.second.hooks.audit.command=[audit, --strict]", "pipelines.second.table_properties.delta.appendOnly=true")
	expect(t, []Size{c.Pipelines[0].Staging.Size, c.Pipelines[1].Staging.Size}, []Size{2 << 20, 1 << 20})
	expect(t, c.Pipelines[1].Format, "json")
	expect(t, c.Pipelines[1].Hooks, []Hook{{Name: "audit", Command: Command{"audit", "--strict"}, Timeout: 30 * time.Second}})
	expect(t, c.Pipelines[1].TableProperties, map[string]string{"delta.appendOnly": "true"})
}

func TestAFileMayUseListsMappingsAndAnchors(t *testing.T) {
	c := mustLoad(t, `kafka.brokers: a:1, b:2
pipelines:
  - &first
    topics: [events]
    table: a
    index:
      columns: [price, "user:hashing"]
      column_stats: {price_min: 0, price_max: 9}
  - <<: *first
    table: b
`)
	expect(t, c.Kafka.Brokers, []string{"a:1", "b:2"})
	expect(t, c.Pipelines[1].Index, Index{Columns: "price,user:hashing", AutoMax: 3, ColumnStats: `{"price_max":9,"price_min":0}`})
	expect(t, c.Pipelines[1].Name, "b")
}

func TestEveryMistakeIsReportedOnceWithItsLine(t *testing.T) {
	sources := sourcesOf(t, `kafka:
  brokers: [localhost:9092]
  sesion_timeout: 6s
  tls: {ca_file: missing.pem}
memory_limit: lots
table: ./events
pipelines:
  - topics: [events]
    format: avro
    staging:
      max_age: 15
`)
	_, err := Load(sources)
	got := strings.Split(strings.ReplaceAll(fmt.Sprint(err), sources.File+":", ""), "\n")
	want := []string{
		`3: there is no key "kafka.sesion_timeout"; did you mean "kafka.session_timeout"?`,
		`4: kafka.tls.ca_file: stat missing.pem: no such file or directory`,
		`5: memory_limit: "lots" is not a size such as 1000000, 256MiB or 1GB`,
		`6: "table" belongs to a pipeline; move it to an entry under "pipelines:"`,
		`8: no table is given; set --table or table`,
		`9: format avro needs a registry; set --schema-registry or schema_registry.url`,
		`11: staging.max_age: "15" is not a duration such as 500ms, 10s, 15m or 30d`,
	}
	slices.Sort(got)
	slices.Sort(want)
	expect(t, strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct{ file, setting, want string }{
		{"kafka: [", "", "line 1"},
		{minimal + "listen: :1\nlisten: :2", "", "already defined"},
		{minimal + "---\nlisten: :1", "", "a second YAML document"},
		{"pipelines: {topics: a}", "", "pipelines must be a list"},
		{"kafka: localhost", "", `such as "brokers: …"`},
		{minimal + "listen: [a]", "", "expected a single value"},
		{minimal, "staging.size=1,5GB", "is not a size"},
		{minimal, "staging.size=-1", "is not a size"},
		{minimal, "staging.max_age=-1s", "is not a duration"},
		{minimal, "staging.flush_interval=0", "must be above 0"},
		{minimal, "QBEAST_INGEST_INDEX_CUBE_SIZE=0", "QBEAST_INGEST_INDEX_CUBE_SIZE: "},
		{minimal, "format=xml", "use json, avro or protobuf"},
		{minimal, "memory_limit=1MiB", "must be at least"},
		{minimal, "kafka.brokers=http://a:1", "is not host:port"},
		{minimal, "kafka.sasl.mechanism=plain", "needs kafka.sasl.username"},
		{minimal, "kafka.sasl.username=u", "no kafka.sasl.mechanism"},
		{minimal, "kafka.sasl.token_file=missing", "cannot read a secret"},
		{minimal, "kafka.tls.cert_file=load.go", "go together"},
		{minimal, "s3.endpoint=minio:9000", "must be a URL"},
		{minimal, "kafka.sasl.extensions={logicalCluster: lkc-1}", "needs the mechanism oauthbearer"},
		{minimal, "schema_registry.token_url=https://127.0.0.1", "the client's ID and secret"},
		{minimal, "schema_registry.identity_pool_id=pool-1", "need schema_registry.token or token_url"},
		{minimal, "topics=a/b", "not a Kafka topic name"},
		{minimal, "topic_pattern=a.*", "either topics or topic_pattern"},
		{minimal, "start=yesterday", "not earliest, latest, or a time"},
		{minimal, "schema=missing.json", "no such file"},
		{minimal, "decode.time_zone=Madrid", "not a time zone"},
		{minimal, "index.columns=a:curved", "curved"},
		{minimal, "dead_letters.table=s3://lake/events/", "a table of their own"},
		{minimal, "table_properties.qbeast.lastRevisionID=1", "belongs to the index"},
		{minimal, "table_properties.delta.enableDeletionVectors=true", "cannot be set here"},
		{minimal, "table_properties.delta.logRetentionDuration=7d", "interval 7 days"},
		{minimal, "hooks.audit.timeout=1s", "either a command or a url"},
		{twoPipelines, "staging.size=0", "say which"},
		{twoPipelines, "pipelines.third.start=latest", `no pipeline "third"`},
		{twoPipelines, "pipelines.second.name=events", "two pipelines have this name"},
		{twoPipelines + "  - {topics: a, table: a, group: g}", "pipelines.second.group=g", "cannot share a group"},
	} {
		_, err := Load(sourcesOf(t, c.file, c.setting))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q with %q gave %v, want one line with %q", c.file, c.setting, err, c.want)
		}
	}
}

func TestACommandGetsItsTablesPipeline(t *testing.T) {
	for table, want := range map[string]Size{"orders/": 1 << 20, "s3://lake/events": 256 << 20, "unlisted": 256 << 20} {
		c, err := LoadFor(table, sourcesOf(t, twoPipelines, "kafka.brokers=", "start=latest"))
		if err != nil || len(c.Pipelines) != 1 {
			t.Fatalf("%s gave %d pipelines and %v", table, len(c.Pipelines), err)
		}
		p := c.Pipelines[0]
		expect(t, fmt.Sprintln(p.Table, p.Staging.Size, p.Start), fmt.Sprintln(table, want, "latest"))
	}
}

func TestASecretsFileIsReadEachTime(t *testing.T) {
	path := writeFile(t, "first\r\n")
	token := mustLoad(t, minimal, "schema_registry.token_file="+path).SchemaRegistry.Token
	for _, want := range []string{"first", "second"} {
		got, err := token.Reveal()
		expect(t, fmt.Sprint(got, err), fmt.Sprint(want, nil))
		expect(t, os.WriteFile(path, []byte("second"), 0o600), nil)
	}
}

func TestNoSecretIsPrinted(t *testing.T) {
	settings := []string{"kafka.sasl.mechanism=plain", "kafka.sasl.username=u", "schema_registry.url=https://u:hush@registry", "hooks.h.url=https://hush", "hooks.h.token=hush"}
	for _, k := range keysOf(new(Config)) {
		if k.value.Type() == reflect.TypeFor[Secret]() && !k.isFile {
			settings = append(settings, k.name+"=hush")
		}
	}
	for _, signIn := range [][]string{{"catalog.client_secret="}, {"catalog.token=", "catalog.client_id=c"}} { // A catalog takes one or the other.
		c := mustLoad(t, minimal, append(settings, signIn...)...)
		text, err := yaml.Marshal(c)
		if printed := fmt.Sprintf("%s %v %+v %#v %v", text, c.Kafka, c.S3, c.Pipelines, c.Catalog); err != nil || strings.Contains(printed, "hush") {
			t.Errorf("got %v and %s", err, printed)
		}
	}
}

func TestASecretInTheWrongPlaceIsNotPrinted(t *testing.T) {
	for _, c := range []struct{ file, setting string }{
		{minimal, "schema_registry.url=https://hush@registry"},
		{minimal, "schema_registry.url=https://u:12/hush@registry"},
		{minimal, "s3.endpoint=id:hush@minio:9000"},
		{minimal, "table=s3://id:hush@lake"},
		{minimal, "table=az://lake/events?sv=1&sig=hush"},
		{minimal, "azure.endpoint=https://127.0.0.1/account?sv=1&sig=hush"},
		{minimal, "kafka.brokers=u:hush@broker:9092"},
		{minimal, "kafka.brokers=hush@broker:9092"},
		{minimal, "table=s3://id:hush/hush@lake/events"},
		{minimal, "dead_letters.table=s3://id:hush/hush@lake/letters"},
		{minimal + "s3: {secret_access_key: *hush}", "start=latest"},
	} {
		loaded, mistakes := Load(sourcesOf(t, c.file, c.setting))
		text, err := yaml.Marshal(loaded)
		expect(t, err, nil)
		if printed := fmt.Sprint(mistakes, string(text)); strings.Contains(printed, "hush") {
			t.Errorf("%q with %q printed %s", c.file, c.setting, printed)
		}
	}
}

func TestWhatIsPrintedLoadsAsTheSame(t *testing.T) {
	c := mustLoad(t, twoPipelines, "memory_limit=1000000001", "log.level=warn", "s3.session_token_file="+writeFile(t, "x"),
		"pipelines.0.hooks.a.command=[a, 'b c']", "pipelines.0.table_properties.owner=me", "pipelines.0.kafka_columns=key,time",
		"pipelines.0.index.columns=a", `pipelines.0.index.column_stats={"a_min":1,"a_max":2}`)
	text, err := yaml.Marshal(c)
	expect(t, err, nil)
	again := mustLoad(t, string(text))
	for i := range again.Pipelines { // A printed default is a given one.
		again.Pipelines[i].given = c.Pipelines[i].given
	}
	expect(t, again, c)
}

func TestAGivenSizeOrAgeDecidesAloneWhenRowsAreIndexed(t *testing.T) {
	for settings, want := range map[string]int{
		"staging.flush_interval=1s": 1, "staging.size=256MiB": 0, "staging.max_age=0": 0, "staging.size=1GiB staging.max_percent=5": 5,
	} {
		c := mustLoad(t, "kafka: {brokers: [localhost:9092]}\npipelines: [{topics: [a], table: b}]", strings.Fields(settings)...)
		expect(t, c.Pipelines[0].Staging.MaxPercent, want)
	}
}
