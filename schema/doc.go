// Package schema holds what is generated from the provider: schema.json, and the Go SDK in go/hop.
// `make schema` writes them and docs/reference.md, and a test fails when any of them is stale.
package schema
