package registry

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
)

const (
	// An ID may be registered, or reach this registry's replica, after it was
	// first asked for, and garbage can name any number of them.
	missLifetime = 10 * time.Second
	maxMisses    = 1024

	frontSize = 256
)

// Cache holds schemas in the compiled form S. An ID never changes its
// meaning, so they are kept for good. It is safe for concurrent use.
type Cache[S any] struct {
	client  *Client
	compile func(Source) (S, error)
	now     func() time.Time

	// front is a direct-mapped copy of found, read without the lock.
	front [frontSize]atomic.Pointer[entry[S]]

	mu     sync.Mutex
	found  map[int32]*entry[S]
	misses map[int32]miss
}

// entry is a compiled schema, or the reason why it does not compile.
type entry[S any] struct {
	id     int32
	schema S
	err    error
}

type miss struct {
	err     error
	expires time.Time
}

// NewCache returns an empty cache of the client's schemas.
func NewCache[S any](client *Client, compile func(Source) (S, error)) *Cache[S] {
	return &Cache[S]{client: client, compile: compile, now: time.Now, found: map[int32]*entry[S]{}, misses: map[int32]miss{}}
}

// Prepare makes one attempt to fetch the schema that record names, unless it
// is known. An error is an outage: faults of the record are left for [Cache.Open].
func (c *Cache[S]) Prepare(ctx context.Context, _ string, record []byte) error {
	id, ok := schemaID(record)
	if !ok || c.inFront(id) != nil {
		return nil
	}
	if e, m := c.find(id); e != nil || c.now().Before(m.expires) {
		return nil
	}
	source, err := c.client.fetch(ctx, id)
	if errors.Is(err, errMissing) {
		c.remember(id, miss{err, c.now().Add(missLifetime)})
		return nil
	} else if err != nil {
		return err
	}
	e := &entry[S]{id: id}
	if e.schema, err = c.compile(source); err != nil {
		e.err = &decode.Error{Reason: fmt.Errorf("schema %d: %w", id, err)}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.found[id] == nil {
		c.found[id] = e
	}
	delete(c.misses, id)
	return nil
}

// Open returns the schema of a prepared record, and the bytes after its frame.
// An error is a [*decode.Error].
func (c *Cache[S]) Open(_ string, record []byte) (schema S, body []byte, err error) {
	id, ok := schemaID(record)
	if !ok {
		return schema, nil, errFrame
	}
	e := c.inFront(id)
	if e == nil {
		var m miss
		if e, m = c.find(id); e == nil {
			if m.err == nil { // Other misses have pushed it out since Prepare.
				m.err = missing(id)
			}
			return schema, nil, m.err
		}
	}
	return e.schema, record[frameSize:], e.err
}

func (c *Cache[S]) inFront(id int32) *entry[S] {
	if e := c.front[uint32(id)%frontSize].Load(); e != nil && e.id == id {
		return e
	}
	return nil
}

func (c *Cache[S]) find(id int32) (*entry[S], miss) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.found[id]
	if e != nil {
		c.front[uint32(id)%frontSize].Store(e)
	}
	return e, c.misses[id]
}

func (c *Cache[S]) remember(id int32, m miss) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.misses) >= maxMisses {
		clear(c.misses)
	}
	c.misses[id] = m
}
