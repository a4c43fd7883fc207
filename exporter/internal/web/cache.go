package web

import (
	"sync"
	"time"
)

// snapshotLife is how stale a list may be.
const snapshotLife = 3 * time.Second

// cache shares one snapshot between requests, because taking one holds the
// pipeline's lock. It holds no memory while nobody is looking.
type cache struct {
	source Source

	mu      sync.Mutex
	current *snapshot
}

func (c *cache) get() *snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil {
		c.current = newSnapshot(c.source.Violations(), c.source.Retention())
		time.AfterFunc(snapshotLife, c.drop)
	}
	return c.current
}

func (c *cache) drop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = nil
}
