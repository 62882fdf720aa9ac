package registry

import "time"

const (
	MissLifetime = missLifetime
	MaxMisses    = maxMisses
	FrontSize    = frontSize
)

func (c *Cache[S]) SetClock(now func() time.Time) { c.now = now }

func (c *Cache[S]) Misses() int { return len(c.misses) }
