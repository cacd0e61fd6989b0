// Package e2e holds the tests that drive the built uprobe binary as a user would.
package e2e
