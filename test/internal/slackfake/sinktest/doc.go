// Package sinktest tests the Slack sink against the fake, which only packages
// under test/ may import. The tests run on a clock of their own, and never sleep.
package sinktest
