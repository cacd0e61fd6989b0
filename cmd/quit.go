package cmd

import (
	"context"
	"fmt"
	"os"

	"github.com/uprobe/uprobe/internal/linux/quitkey"
)

// untilQuit returns a context that also ends when q is pressed. It reads stdin, so no command may share that.
func untilQuit(ctx context.Context, screen *os.File) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopWatching := quitkey.Watch(os.Stdin, func() {
		fmt.Fprint(screen, "\r\x1b[K") // the terminal echoed the key
		cancel()
	})
	return ctx, func() {
		stopWatching()
		cancel()
	}
}
