package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"caddy-connect-verify/internal/admin"
)

// action is replay, drop or forget.
type action struct {
	client
	filters
	// done is the past tense.
	done string
	// question, if set, is asked first, with the number of events.
	question string
	all, yes bool
}

func replayCommand() *cobra.Command {
	return (&action{done: "Replayed"}).command(&cobra.Command{
		Use:     "replay [<id>…]",
		Short:   "Sends dead letters again, and hurries waiting events",
		Example: "  caddy connect replay --endpoint connect evt_1 evt_2\n  caddy connect replay --all --type booking.confirmed --since 2h",
	}, "Take every dead and waiting event that matches")
}

func dropCommand() *cobra.Command {
	return (&action{done: "Dropped", question: "Erase %s for good? Any not yet delivered never will be."}).command(&cobra.Command{
		Use:     "drop [<id>…]",
		Short:   "Erases events' bodies and log entries, without delivering them",
		Example: "  caddy connect drop evt_1\n  caddy connect drop --all\n  caddy connect drop --workspace wks_7Hn2Kd9Q",
	}, "Take every dead letter that matches, or every event in --state")
}

func forgetCommand() *cobra.Command {
	return (&action{done: "Forgot"}).command(&cobra.Command{
		Use:     "forget [<id>…]",
		Short:   "Makes finished ids new again, so that a re-send under the same id is delivered",
		Example: "  caddy connect forget --endpoint stripe evt_1",
	}, "Take every delivered event in the log that matches")
}

func (a *action) command(cmd *cobra.Command, allHelp string) *cobra.Command {
	a.addFlags(cmd)
	cmd.Flags().BoolVar(&a.all, "all", false, allHelp)
	if a.question != "" {
		cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "Do not ask first")
	}
	return a.reporting(cmd, a.run)
}

func (a *action) run(cmd *cobra.Command, ids []string) error {
	if len(ids) == 0 && !a.all && a.workspace == "" {
		return errors.New("say which events: give ids, --all or --workspace")
	}
	since, err := a.sinceTime()
	if err != nil {
		return err
	}
	selection := admin.Selection{Endpoint: a.endpoint, IDs: ids, All: a.all, State: a.state, Type: a.eventType, Workspace: a.workspace, Since: since}
	result, err := a.confirmed(cmd, selection)
	if err != nil {
		if result.Changed > 0 {
			err = fmt.Errorf("stopped after %s: %w", events(result.Changed), err)
		}
		return err
	}
	if a.json {
		err = printJSON(cmd, result)
	} else {
		say(cmd, "%s %s.", a.done, events(result.Changed))
		for _, id := range slices.Sorted(maps.Keys(result.Skipped)) {
			say(cmd, "Skipped %s: %s", plain(id), plain(result.Skipped[id]))
		}
	}
	if err == nil && len(result.Skipped) > 0 {
		return silently(cmd)
	}
	return err
}

// confirmed asks first, if the action calls for that, and then takes no event that came after the count.
func (a *action) confirmed(cmd *cobra.Command, selection admin.Selection) (admin.Result, error) {
	if a.question == "" || a.yes {
		return a.carryOut(cmd, selection)
	}
	selection.DryRun = true
	count, err := a.carryOut(cmd, selection)
	if err != nil || count.Matched == 0 {
		return count, err
	}
	cmd.PrintErrf(a.question+" [y/N] ", events(count.Matched))
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no input is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return count, errors.New("nothing was changed; answer y, or pass --yes")
	}
	selection.DryRun, selection.Cursor = false, count.From
	return a.carryOut(cmd, selection)
}

// carryOut works through a selection in the API's steps.
func (a *action) carryOut(cmd *cobra.Command, selection admin.Selection) (total admin.Result, _ error) {
	total.Skipped = make(map[string]string)
	ids, steps := selection.IDs, 0
	defer func() {
		if steps > 1 && !selection.DryRun {
			cmd.PrintErrln()
		}
	}()
	for more := true; more; more = selection.Cursor != "" || len(ids) > 0 {
		if steps++; steps > 1 && !selection.DryRun {
			cmd.PrintErrf("\r%s %d so far…", a.done, total.Changed)
		}
		n := min(len(ids), admin.MaxPage)
		selection.IDs, ids = ids[:n], ids[n:]
		var step admin.Result
		if err := a.post(cmd, cmd.Name(), selection, &step); err != nil {
			return total, err
		}
		total.Matched, total.Changed, selection.Cursor = total.Matched+step.Matched, total.Changed+step.Changed, step.Next
		total.From = cmp.Or(total.From, step.From)
		maps.Copy(total.Skipped, step.Skipped)
	}
	return total, nil
}

func events(n int) string {
	if n == 1 {
		return "1 event"
	}
	return fmt.Sprintf("%d events", n)
}

func pauseCommand(name, short string) *cobra.Command {
	var c client
	var selection admin.Selection
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs}
	cmd.Flags().StringVar(&selection.Endpoint, "endpoint", "", "The endpoint, if there are several")
	return c.reporting(cmd, func(cmd *cobra.Command, _ []string) error {
		var status admin.Status
		if err := c.post(cmd, name, selection, &status); err != nil {
			return err
		}
		return c.printStatus(cmd, status)
	})
}
