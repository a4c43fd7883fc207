package schedule

// Wakeup tells a goroutine that it has work. The goroutine receives from it.
// Calls of Wake that it has yet to see count as one.
type Wakeup chan struct{}

// NewWakeup returns a Wakeup that has not been woken.
func NewWakeup() Wakeup { return make(Wakeup, 1) }

// Wake never blocks.
func (w Wakeup) Wake() {
	select {
	case w <- struct{}{}:
	default:
	}
}
