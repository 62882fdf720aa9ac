package registry

import (
	"cmp"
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

// Cache holds schemas in the compiled form S. In one topic an ID never changes its
// meaning, so they are kept for good. It is safe for concurrent use.
type Cache[S any] struct {
	client  *Client
	role    Role
	compile func(Source) (S, error)
	now     func() time.Time

	// front is a direct-mapped copy of found, read without the lock.
	front [frontSize]atomic.Pointer[entry[S]]

	mu     sync.Mutex
	found  map[schemaKey]*entry[S]
	misses map[schemaKey]miss
	// compiled lets all the topics that have a schema share it. Its keys spell an ID and a [Source].
	compiled map[string]func() (S, error)
}

// schemaKey identifies a schema. Topics in different schema contexts may use one ID for different schemas.
type schemaKey struct {
	id    int32
	topic string
}

// entry is a compiled schema, or the reason why it does not compile.
type entry[S any] struct {
	key    schemaKey
	schema S
	err    error
}

type miss struct {
	err     error
	expires time.Time
}

// Role is the part of records that schemas describe. It ends the names of their subjects.
type Role string

// The roles.
const (
	Values Role = "-value"
	Keys   Role = "-key"
)

// NewCache returns an empty cache of the client's schemas.
func NewCache[S any](client *Client, role Role, compile func(Source) (S, error)) *Cache[S] {
	return &Cache[S]{
		client: client, role: role, compile: compile, now: time.Now,
		found: map[schemaKey]*entry[S]{}, misses: map[schemaKey]miss{}, compiled: map[string]func() (S, error){},
	}
}

// Prepare makes one attempt to fetch the schema that record names, unless it
// is known. An error is an outage: faults of the record are left for [Cache.Open].
func (c *Cache[S]) Prepare(ctx context.Context, topic string, record []byte) error {
	id, ok := schemaID(record)
	key := schemaKey{id, topic}
	if !ok || c.inFront(key) != nil {
		return nil
	}
	if e, m := c.find(key); e != nil || c.now().Before(m.expires) {
		return nil
	}
	source, err := c.client.fetch(ctx, key, c.role)
	if errors.Is(err, errMissing) {
		c.remember(key, miss{err, c.now().Add(missLifetime)})
		return nil
	} else if err != nil {
		return err
	}
	e := c.compileOnce(id, source)
	e.key = key
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.found[key] == nil {
		c.found[key] = &e
	}
	delete(c.misses, key)
	return nil
}

func (c *Cache[S]) compileOnce(id int32, source Source) entry[S] {
	text := fmt.Sprintf("%d %q", id, source)
	c.mu.Lock()
	compile := c.compiled[text]
	if compile == nil {
		compile = sync.OnceValues(func() (S, error) { return c.compile(source) })
		c.compiled[text] = compile
	}
	c.mu.Unlock()
	schema, err := compile()
	if err != nil {
		err = &decode.Error{Reason: fmt.Errorf("schema %d: %w", id, err)}
	}
	return entry[S]{schema: schema, err: err}
}

// Open returns the schema of a prepared record, and the bytes after its frame.
// An error is a [*decode.Error].
func (c *Cache[S]) Open(topic string, record []byte) (schema S, body []byte, err error) {
	id, ok := schemaID(record)
	key := schemaKey{id, topic}
	if !ok {
		return schema, nil, cmp.Or(decode.Compressed(record), errFrame)
	}
	e := c.inFront(key)
	if e == nil {
		var m miss
		e, m = c.find(key)
		if e == nil {
			if m.err == nil { // Other misses have pushed it out since Prepare.
				m.err = missing(id)
			}
			return schema, nil, m.err
		}
	}
	return e.schema, record[frameSize:], e.err
}

func (c *Cache[S]) inFront(key schemaKey) *entry[S] {
	if e := c.front[uint32(key.id)%frontSize].Load(); e != nil && e.key == key {
		return e
	}
	return nil
}

func (c *Cache[S]) find(key schemaKey) (*entry[S], miss) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.found[key]
	if e != nil {
		c.front[uint32(key.id)%frontSize].Store(e)
	}
	return e, c.misses[key]
}

func (c *Cache[S]) remember(key schemaKey, m miss) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.misses) >= maxMisses {
		clear(c.misses)
	}
	c.misses[key] = m
}
