package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// tighten gives cmd and the commands under it the checks of a command line that cobra lacks, or words for programmers.
func tighten(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" {
			flag.Value = onlyOnce{flag.Value, flag}
		}
	})
	for _, child := range cmd.Commands() {
		tighten(child)
	}
	if accepts := cmd.Args; accepts != nil && !cmd.HasSubCommands() {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if accepts(cmd, args) == nil {
				return nil
			}
			return wrongArguments(cmd, args)
		}
	}
}

// onlyOnce refuses a second value, which would replace the first unseen: of two --where, delete would obey one.
type onlyOnce struct {
	pflag.Value
	flag *pflag.Flag
}

func (o onlyOnce) Set(value string) error {
	if o.flag.Changed {
		return errors.New("the flag may be given only once")
	}
	return o.Value.Set(value)
}

func wrongArguments(cmd *cobra.Command, args []string) error {
	wanted, given := "only flags", "no argument"
	if _, names, found := strings.Cut(cmd.Use, " "); found {
		wanted = names
	}
	if len(args) > 0 {
		given = fmt.Sprintf("%q", args)
	}
	return fmt.Errorf("%s takes %s, and was given %s", cmd.Name(), wanted, given)
}
