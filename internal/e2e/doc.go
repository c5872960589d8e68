// Package e2e tests the commands as users run them, against stock perf and the
// real consumers of what they export. It has only tests.
package e2e
