package location_test

import (
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/azure"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/gcs"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/location"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

// These tests cover all three clouds in one binary, since each takes seconds to link.
func TestMain(m *testing.M) { storetest.RunOnLoopback(m) }

func secret(text string) remote.Secret { return func() (string, error) { return text, nil } }

func open(t *testing.T, path string, options location.Options) store.Store {
	t.Helper()
	s, err := location.Open(path, options)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// unused are options with which no request is made.
var unused = location.Options{
	S3:    storetest.S3{Endpoint: "http://127.0.0.1:1", AccessKeyID: "id", SecretAccessKey: "key"}.Options(),
	Azure: azure.New(azure.Options{Endpoint: "http://127.0.0.1:1/account", AccountKey: secret(storetest.AzureKey)}),
	GCS:   gcs.New(gcs.Options{Emulator: "127.0.0.1:1"}),
}

func TestEachSpellingOfATableHasOneLocation(t *testing.T) {
	for want, spellings := range map[string][]string{
		"s3://lake":             {"s3a://lake/"},
		"s3://lake/me@home/a:b": nil,
		"s3://tenant:lake/t":    nil,
		"gs://lake/a/b":         {"gs://lake//a/b/"},
		"abfss://lake@account.dfs.core.windows.net/t": {
			"az://lake/t/", "abfss://lake/t", "abfs://lake@account.dfs.core.windows.net/t", "wasbs://lake@account.blob.core.windows.net/t",
		},
	} {
		for _, spelling := range append(spellings, want) {
			if got := open(t, spelling, unused).Location(); got != want {
				t.Errorf("%s is at %s, want %s", spelling, got, want)
			}
		}
	}
}

func TestAWrongLocationIsRefusedWithoutItsSecrets(t *testing.T) {
	for want, paths := range map[string][]string{
		"cannot hold credentials": {"s3://id:hush@lake/t", "s3://id:hush/hush@lake/t", "s3a://hush@lake", "gs://hush@lake", "abfss://id:hush@account.dfs.core.windows.net/t"},
		"cannot hold a SAS token": {"az://lake/t?sv=1&sig=hush", "https://account.blob.core.windows.net/lake?sig=hush"},
		"would be a directory":    {"s3:/lake/t", "s3a:/lake", "gs:/lake", "az:/lake", "file:/lake", "~/lake", "~"},
		"S3 Express":              {"s3://lake--use1-az4--x-s3/t"},
		"the name of a container": {"az://Lake/t", "az://"},
		"the name of a bucket":    {"gs://a/t", "gs://"},
		"not the host of a":       {"abfss://lake@account/t", "abfss://lake@account.dfs.example.com/t"},
		`in account "other"`:      {"abfss://lake@other.dfs.core.windows.net/t"},
		"az://, abfss:// or gs":   {"hdfs://lake/t"},
	} {
		for _, path := range paths {
			_, err := location.Open(path, unused)
			storetest.WantFailure(t, err, want, false)
		}
	}
	for _, path := range []string{"./s3:/lake", "./~", "~lake", "12:30"} {
		open(t, path, unused)
	}
}
