// Command indexing indexes the events on its standard input, with indexer and transform alone.
// It prints the revision, and then the blocks of each file.
package main

import (
	"encoding/json"
	"log"
	"os"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

type event struct {
	User    int64     `json:"user_id"`
	Price   float64   `json:"price"`
	Country *string   `json:"country"`
	Time    time.Time `json:"event_time"`
}

func main() {
	user, price := transform.Values{Type: transform.Long}, transform.Values{Type: transform.Double}
	country, at := transform.Values{Type: transform.String}, transform.Values{Type: transform.Timestamp}
	for in := json.NewDecoder(os.Stdin); in.More(); {
		var e event
		check(in.Decode(&e))
		user.Ints = append(user.Ints, e.User)
		price.Floats = append(price.Floats, e.Price)
		at.Ints = append(at.Ints, e.Time.UnixMicro())
		country.Nulls = append(country.Nulls, e.Country == nil)
		if e.Country == nil {
			e.Country = new("")
		}
		country.Strings = append(country.Strings, *e.Country)
	}
	points := indexer.Points{Columns: []transform.Values{user, price, country, at}}

	settings := indexer.Settings{CubeSize: 100, Transformers: []transform.Transformer{
		{Column: "user_id", Type: user.Type},
		{Column: "price", Type: price.Type, Kind: transform.Quantiles},
		{Column: "country", Type: country.Type},
		{Column: "event_time", Type: at.Type},
	}}
	revision, err := settings.Revise(nil, points)
	check(err)
	ix := indexer.Indexer{Revision: revision}
	files, err := ix.Index(points)
	check(err)

	out := json.NewEncoder(os.Stdout)
	check(out.Encode(revision))
	for _, file := range files {
		check(out.Encode(file.Blocks))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
