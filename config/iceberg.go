package config

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
)

// Catalog says how to reach the catalog in which Iceberg tables get their names.
type Catalog struct {
	Type         string   `key:"type" default:"rest" oneof:"rest,glue" help:"An Iceberg REST catalog, or AWS Glue."`
	URI          string   `key:"uri" help:"URL of a REST catalog, up to /v1. Glue needs one only if it is not the region's."`
	Warehouse    string   `key:"warehouse" help:"Warehouse of a REST catalog."`
	Token        Secret   `key:"token" help:"Bearer token."`
	ClientID     string   `key:"client_id" help:"OAuth client ID, in place of a token."`
	ClientSecret Secret   `key:"client_secret" help:"OAuth client secret."`
	TokenURL     string   `key:"token_url" help:"OAuth endpoint that gives tokens. Defaults to the catalog's /v1/oauth/tokens."`
	Scopes       []string `key:"scopes" help:"OAuth scopes to ask for. Defaults to catalog."`
	SigningName  string   `key:"signing_name" help:"Sign requests to a REST catalog with SigV4, for this AWS service, such as glue. The credentials are those of S3."`
	Region       string   `key:"region" help:"AWS region of the catalog. Defaults to that of S3."`
	ID           string   `key:"id" help:"ID of a Glue catalog that is not the account's own."`
	TLS          TLS      `key:"tls"`
}

// Iceberg says whether a table is published as an Iceberg table too.
type Iceberg struct {
	Enabled      bool   `key:"enabled" help:"Keep Iceberg metadata in the table's folder. name implies it."`
	Name         string `key:"name" help:"Name in the catalog, as NAMESPACE.TABLE, with the same {topic} or {COLUMN} as table. If unset, readers open the table by its path."`
	MaxSnapshots int    `key:"max_snapshots" default:"100" help:"The most Iceberg snapshots that are kept."`
}

var catalogName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)+$`)

func (k *checker) catalog(c Catalog) {
	for _, address := range []struct{ key, text string }{{"catalog.uri", c.URI}, {"catalog.token_url", c.TokenURL}} {
		k.url(address.key, address.text)
		u, err := url.Parse(address.text)
		k.require(err != nil || u.User == nil, address.key, "%s cannot hold credentials; set catalog.token, or client_id and client_secret", address.key)
	}
	k.tls("catalog.tls", c.TLS)
	k.require(c.ClientID != "" == c.ClientSecret.IsSet(), "catalog.client_id", "catalog.client_id and catalog.client_secret go together")
	k.require(c.ClientID != "" || c.TokenURL == "" && len(c.Scopes) == 0, "catalog.client_id", "catalog.token_url and catalog.scopes need catalog.client_id")
	ways := slices.DeleteFunc([]bool{c.Token.IsSet(), c.ClientID != "", c.SigningName != ""}, func(isGiven bool) bool { return !isGiven })
	if c.Type == "glue" {
		k.require(len(ways) == 0, "catalog.type", "Glue takes AWS's credentials; unset catalog.token, client_id and signing_name")
		return
	}
	k.require(len(ways) <= 1, "catalog.token", "give only one of catalog.token, client_id and signing_name")
	k.require(c.ID == "", "catalog.id", "catalog.id is for Glue; a REST catalog has catalog.warehouse")
}

func (k *checker) iceberg(c Catalog, p Pipeline, others []Pipeline) {
	const key = "iceberg.name"
	k.require(p.Iceberg.MaxSnapshots > 0, "iceberg.max_snapshots", "iceberg.max_snapshots must be at least 1")
	name := p.Iceberg.Name
	if name == "" {
		return
	}
	k.require(p.Iceberg.Enabled || !p.Gives("iceberg.enabled"), key, "iceberg.name turns Iceberg on, and iceberg.enabled is false; unset one of them")
	k.require(c.Type == "glue" || c.URI != "", key, "iceberg.name needs a catalog; set catalog.uri, or catalog.type to glue")
	k.require(p.Table == "" || slices.Equal(route.Placeholders(name), route.Placeholders(p.Table)), key, "iceberg.name needs the same {topic} and {COLUMN} as table, so that each table has a name of its own")
	for _, placeholder := range route.Placeholders(name) {
		name = route.WithName(name, placeholder, "x")
	}
	k.require(catalogName.MatchString(name), key, "iceberg.name is %q; write NAMESPACE.TABLE, with letters, digits, '_' and '-'", p.Iceberg.Name)
	k.require(c.Type != "glue" || strings.Count(name, ".") <= 1, key, "iceberg.name is %q, and Glue has only DATABASE.TABLE", p.Iceberg.Name)
	for _, other := range others {
		isShared := other.Iceberg.Name == p.Iceberg.Name && !route.HasTopic(p.Table)
		k.require(!isShared || sameTable(p.Table, other.Table), key, "two tables cannot share a name in the catalog")
	}
}
