package wiring

import (
	"crypto/rand"
	"flag"
	"os"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/azure"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/gcs"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/location"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

var under = flag.String("under", "", "URL under which TestStoreSuite leaves its objects, with the credentials of the environment")

func TestMain(m *testing.M) {
	if flag.Parse(); *under == "" {
		storetest.RunOnLoopback(m)
	} else {
		m.Run()
	}
}

// TestStoreSuite holds a server outside this process to the contract. The end-to-end tests run it on each emulator.
func TestStoreSuite(t *testing.T) {
	if *under == "" {
		t.Skip("give -under URL")
	}
	c, err := config.LoadFor(*under, config.Sources{Getenv: os.Getenv})
	if err != nil {
		t.Fatal(err)
	}
	storetest.RunRemote(t, func(t *testing.T, wire remote.Wire) store.Store {
		t.Helper()
		options, err := storeOptions(c)
		if err != nil {
			t.Fatal(err)
		}
		forAzure, forGCS := azureOptions(c.Azure), gcsOptions(c.GCS)
		options.S3.Wire, forAzure.Wire, forGCS.Wire = wire, wire, wire
		options.Azure, options.GCS = azure.New(forAzure), gcs.New(forGCS)
		s, err := location.Open(*under+"/a b+"+rand.Text(), options)
		if err != nil {
			t.Fatal(err)
		}
		return s
	})
}
