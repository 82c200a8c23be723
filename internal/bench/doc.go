// Package bench holds the measurement runs: `make bench`, `make chaos` and `make soak`. Each is a set of tests behind
// the build tag of the same name, runs real Envoy, Redis, xds and extprocs on loopback, and prints Markdown tables.
package bench
