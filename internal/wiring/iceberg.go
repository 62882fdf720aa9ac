package wiring

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/remote"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg/catalog"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/publish"
)

// storePatience bounds a publisher's wait for the store. It tries again later.
const storePatience = 5 * time.Minute

// IsPublished reports whether a pipeline's tables are Iceberg tables too.
func IsPublished(p config.Pipeline) bool { return p.Iceberg.Enabled || p.Iceberg.Name != "" }

// Iceberg makes the publishers of one pipeline's tables.
type Iceberg struct {
	// Health, if set, shows the store's failures with Iceberg's own files, so that they do not count as the table's.
	Health *health.Check

	settings config.Iceberg
	// server is nil if the tables are published by path.
	server catalog.Server
	kind   string
}

// NewIceberg makes no request. Only tests give a transport.
func NewIceberg(c config.Config, settings config.Iceberg, transport http.RoundTripper) (i Iceberg, err error) {
	i = Iceberg{settings: settings, kind: c.Catalog.Type}
	if settings.Name != "" {
		i.server, err = catalogServer(c, transport)
	}
	return i, err
}

func catalogServer(c config.Config, transport http.RoundTripper) (catalog.Server, error) {
	s := c.Catalog
	if encryption, err := tlsConfig(s.TLS); err != nil {
		return nil, fault.Usagef("catalog.tls: %w", err)
	} else if encryption != nil {
		transport = remote.TransportWith(encryption)
	}
	transport = remote.Wire{Transport: transport}
	signer := catalog.SigV4{Service: cmp.Or(s.SigningName, "glue"), Settings: func(ctx context.Context) (aws.Config, error) {
		chain, err := AWS(c.S3)
		if err != nil {
			return aws.Config{}, err
		}
		settings, err := chain.Config(ctx)
		settings.Region = cmp.Or(s.Region, settings.Region)
		return settings, err
	}}
	var auth catalog.Auth
	switch {
	case s.Type == "glue":
		return catalog.Glue(s.URI, s.ID, transport, signer), nil
	case s.SigningName != "":
		auth = signer
	case s.Token.IsSet():
		auth = catalog.Bearer(func() (string, error) { return secret(s.Token).Read("catalog.token") })
	case s.ClientID != "":
		scopes := s.Scopes
		if len(scopes) == 0 {
			scopes = []string{"catalog"}
		}
		auth = &catalog.OAuth{
			TokenURL: cmp.Or(s.TokenURL, strings.TrimRight(s.URI, "/")+"/v1/oauth/tokens"), Scopes: scopes,
			ClientID: s.ClientID, ClientSecret: func() (string, error) { return secret(s.ClientSecret).Read("catalog.client_secret") },
		}
	}
	return catalog.REST(s.URI, s.Warehouse, transport, auth), nil
}

// Publisher returns that of a table. If it is one of a route's, that is given too.
func (i Iceberg) Publisher(t *table.Table, of *route.Route) *publish.Publisher {
	objects := t.Store()
	if retrying, ok := objects.(*store.Retrying); ok && i.Health != nil {
		objects = &store.Retrying{Store: retrying.Store, Health: i.Health, Patience: storePatience}
	}
	p := &publish.Publisher{Table: t, Files: iceberg.Files{Store: objects, Folder: iceberg.Root}, MaxSnapshots: i.settings.MaxSnapshots, RecordsIDs: true}
	if i.server == nil {
		p.Catalog = iceberg.ByPath{Files: p.Files}
		return p
	}
	name := i.settings.Name
	if of != nil {
		name = route.WithName(name, "{"+of.Column+"}", of.NameOf(t))
	}
	// Each name has a folder of its own, so that a table can move between catalogs, or be in two.
	p.Files.Folder += "/" + i.kind + "-" + name
	p.Catalog = i.server.Table(catalog.ParseName(name), p.Files)
	return p
}

// checkIceberg tries the catalog, and makes sure that the table's name is not another's. The table is nil if it is not known.
func checkIceberg(ctx context.Context, c config.Config, p config.Pipeline, t *table.Table, connect bool) error {
	i, err := NewIceberg(c, p.Iceberg, nil)
	if err != nil || !connect || !IsPublished(p) {
		return err
	}
	if i.server != nil {
		err = i.server.Ping(ctx)
	}
	if err == nil && t != nil && route.Column(p.Table) == "" {
		err = i.Publisher(t, nil).Check(ctx)
	}
	if err != nil {
		return fmt.Errorf("iceberg: %w", err)
	}
	return nil
}
