// Package damage holds the tests that send damaged input through whole
// pipelines. They run in one process, so that they can try thousands of inputs.
package damage
