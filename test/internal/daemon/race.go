//go:build race

package daemon

const race = true
