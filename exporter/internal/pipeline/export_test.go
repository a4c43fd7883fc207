package pipeline

// LimitDeferred sets how many bytes of sightings a standby keeps.
func (p *Pipeline) LimitDeferred(bytes int) { p.term.standby.limit = bytes }
