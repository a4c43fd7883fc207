package main

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/routetool"
	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter"
	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

func newRoutesDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff OLD NEW FILE...",
		Short: "Show who would gain or lose which violation under a new config",
		Long: `Route the open violations in saved cluster data through two configs, and show
which gain or lose which receiver, and which would reach nobody.

The files are those that replay reads; - is standard input.`,
		Example: "  violation-exporter routes diff old.yaml new.yaml cluster.json",
		Args:    cobra.MinimumNArgs(3),
	}
	strict := cmd.Flags().Bool("strict", false, "fail if a violation that reached somebody would reach nobody")
	at, format := addAtFlag(cmd, "mutes and snoozes"), addReportFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var before, after routetool.Side
		before.Config, err = config.Load(args[0])
		if err != nil {
			return err
		}
		after.Config, err = loadRoutes(cmd, args[1])
		if err != nil {
			return err
		}
		if err := findSubjects(cmd, &before, &after, args[2:]); err != nil {
			return err
		}
		difference := routetool.Diff(before, after, at())
		if err := format.Write(cmd.OutOrStdout(), difference); err != nil {
			return err
		}
		if silenced := difference.Silenced(); *strict && silenced > 0 {
			return fmt.Errorf("%s would no longer reach anybody", terminal.Plural(silenced, "violation"))
		}
		return nil
	}
	return cmd
}

// findSubjects reads the files a second time only if the configs believe different sources.
func findSubjects(cmd *cobra.Command, before, after *routetool.Side, files []string) (err error) {
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	if reflect.DeepEqual(before.Config.Sources, after.Config.Sources) {
		after.Subjects, after.ViolationRoutes, err = exporter.SubjectsAndViolationRoutes(after.Config, cmd.InOrStdin(), log, files)
		before.Subjects, before.ViolationRoutes = after.Subjects, after.ViolationRoutes
		return err
	}
	var stdin bytes.Buffer
	after.Subjects, after.ViolationRoutes, err = exporter.SubjectsAndViolationRoutes(after.Config, io.TeeReader(cmd.InOrStdin(), &stdin), log, files)
	if err != nil {
		return err
	}
	before.Subjects, before.ViolationRoutes, err = exporter.SubjectsAndViolationRoutes(before.Config, &stdin, slog.New(slog.DiscardHandler), files)
	return err
}
