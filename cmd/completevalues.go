package cmd

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/source/replay"
	"github.com/uprobe/uprobe/internal/text"
)

// completedSites is how many of a pattern's sites are asked for their parameters, as each takes a while.
const completedSites = 20

// completeProcesses offers the ids of running programs, each with its name.
func completeProcesses(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	pids, _ := procs.All()
	var words []string
	for _, pid := range pids {
		commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if len(commandLine) == 0 || pid == os.Getpid() { // a kernel thread has none
			continue
		}
		program, _, _ := strings.Cut(string(commandLine), "\x00")
		words = append(words, cobra.CompletionWithDesc(strconv.Itoa(pid), text.Escape(program)))
	}
	return completeList(words, typed), cobra.ShellCompDirectiveNoFileComp
}

// completeValues offers the given words, and the values of the sites or the recording that the operands name.
func completeValues(words []string) cobra.CompletionFunc {
	return func(c *cobra.Command, operands []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var names []string
		if c.Name() == "report" {
			names = savedValueNames(c, operands)
		} else {
			names = variableNames(c, operands)
		}
		all := slices.Clone(words)
		for _, name := range names {
			if name != "" && name == text.Escape(name) && !slices.Contains(all, name) {
				all = append(all, name)
			}
		}
		return completeList(all, typed), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeList completes what follows the last comma.
func completeList(words []string, typed string) (completions []string) {
	earlier := typed[:strings.LastIndex(typed, ",")+1]
	for _, word := range words {
		if strings.HasPrefix(earlier+word, typed) {
			completions = append(completions, earlier+word)
		}
	}
	return completions
}

func variableNames(c *cobra.Command, operands []string) (names []string) {
	if len(operands) == 0 {
		return nil
	}
	set, err := target.Resolve(operands, completionOptions(c))
	if err != nil {
		return nil
	}
	defer set.Close()
	for _, site := range set.Sites[:min(len(set.Sites), completedSites)] {
		variables, _ := variablesAt(site)
		for _, v := range variables {
			if v.Role != "result" {
				names = append(names, v.Name)
			}
		}
	}
	return names
}

func savedValueNames(c *cobra.Command, operands []string) (names []string) {
	if len(operands) == 0 {
		return nil
	}
	if info, err := os.Stat(operands[0]); err != nil || !info.Mode().IsRegular() { // a pipe would be used up
		return nil
	}
	file, err := os.Open(operands[0])
	if err != nil {
		return nil
	}
	defer file.Close()
	source, err := replay.Open(c.Context(), file, nil)
	if err != nil {
		return nil
	}
	defer source.Close()
	for _, probe := range source.Table.Probes {
		for _, v := range probe.Values {
			names = append(names, v.Name)
		}
	}
	return names
}
