package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/uprobe/uprobe/internal/test/vmtest/job"
)

// runAlone boots an initramfs that holds nothing but uprobe and a program that tries it.
func (g guest) runAlone(ctx context.Context, b *build) error {
	if err := b.compile(ctx, "aloneinit"); err != nil {
		return err
	}
	var fs initramfs
	fs.addDir("proc")
	fs.addDir("sys")
	if err := errors.Join(fs.copyFile("init", b.program("aloneinit")), fs.copyFile("uprobe", b.uprobe())); err != nil {
		return err
	}
	if err := g.boot(ctx, &fs); err != nil {
		return err
	}
	if !strings.Contains(g.console(), job.AlonePassed) {
		return fmt.Errorf("the binary does not work alone:\n%s", g.console())
	}
	return nil
}
