//go:build !race

package daemon

const race = false
