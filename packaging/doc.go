// Package packaging holds the scripts behind make build, install and dist, and tests what they ship.
package packaging
