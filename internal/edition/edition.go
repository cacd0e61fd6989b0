// Package edition tells the full build from the small one, which the tag small makes.
package edition

import "fmt"

// Lacks is the error for a feature that the small build leaves out.
func Lacks(feature string) error {
	return fmt.Errorf("this is the small build of uprobe, which has no %s; install the full build", feature)
}
