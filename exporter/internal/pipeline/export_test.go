package pipeline

// LimitDeferred sets how many bytes of sightings a standby keeps.
func (p *Pipeline) LimitDeferred(bytes int) { p.term.standby.limit = bytes }

// LimitEvents sets how many Events are remembered.
func (p *Pipeline) LimitEvents(count int) { p.term.events.limit = count }
