// Package conformance holds the tests that every kind of location must pass.
// They run on folders, and with the integration build tag on S3, GCS and Azure.
package conformance
