// Package demo makes up the events of a web shop.
package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Event is one thing that a visitor did.
type Event struct {
	Seq       int       `json:"seq"`
	EventTime time.Time `json:"event_time"`
	EventType string    `json:"event_type"`
	Category  string    `json:"category"`
	Brand     *string   `json:"brand"`
	Price     float64   `json:"price"`
	UserID    int       `json:"user_id"`
	Session   string    `json:"session"`
}

var (
	start      = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	eventTypes = []string{"view", "view", "view", "view", "view", "view", "view", "cart", "cart", "purchase"}
	categories = []string{"phones", "laptops", "kitchen", "shoes", "toys", "garden", "books", "audio"}
	brands     = []string{"acme", "boreal", "cobalt", "dune", "ember", "fjord", "granite", "halo", "iris", "juniper", "kestrel", "lumen"}
)

// NewEvent returns the event with that number, which is always the same one.
func NewEvent(seq int) Event {
	random := rand.New(rand.NewPCG(uint64(seq), 1))
	skewed := func(n int) int { return int(float64(n) * random.Float64() * random.Float64()) }
	e := Event{
		Seq:       seq,
		EventTime: start.Add(time.Duration(seq) * 500 * time.Millisecond),
		EventType: eventTypes[random.IntN(len(eventTypes))],
		Category:  categories[skewed(len(categories))],
		Price:     math.Ceil(100*math.Exp(3.5+random.NormFloat64())) / 100,
		UserID:    1 + random.IntN(100_000),
		Session:   fmt.Sprintf("%016x", random.Uint64()),
	}
	if random.IntN(10) > 0 {
		e.Brand = &brands[skewed(len(brands))]
	}
	return e
}

// Produce sends the events from first up to end to a topic as JSON, and waits until the broker has them.
func Produce(ctx context.Context, client *kgo.Client, topic string, first, end int) error {
	records := make([]*kgo.Record, 0, end-first)
	for seq := first; seq < end; seq++ {
		event := NewEvent(seq)
		value, err := json.Marshal(event)
		if err != nil {
			return err
		}
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(event.Session), Value: value})
	}
	return client.ProduceSync(ctx, records...).FirstErr()
}
