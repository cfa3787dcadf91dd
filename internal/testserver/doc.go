// Package testserver starts real servers for tests that have the integration
// build tag. scripts/install-servers installs them.
//
// Each server listens on loopback only, with dummy credentials and telemetry
// off, has one empty bucket, and is killed when its test ends. Starting one sets
// the test's environment so that no client looks for other credentials or asks
// a metadata address; therefore the test cannot be parallel.
package testserver
