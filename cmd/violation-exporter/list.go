package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/apiclient"
	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/report"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

func newListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [-n NAMESPACE]",
		Short: "Print your violations, from a running exporter",
		Long: `Print the open violations that a running exporter lets you see.

If the exporter has a login, list sends it the token of your kubeconfig, and
prints the violations of the namespaces in which you may list Events.`,
		Example: `  violation-exporter list --server https://violations.example.com -n payments
  violation-exporter list --filter stuck=true --filter namespace.labels.env=prod
  violation-exporter list --filter status=resolved -o csv > ended.csv`,
		Args: noArguments,
	}
	var o apiclient.Options
	flags := cmd.Flags()
	namespaces := flags.StringSliceP("namespace", "n", nil, "only these `namespaces`; by default all that you may see")
	filters := flags.StringArray("filter", nil, "a parameter of the API as `name=value`, such as stuck=true or status=all; repeat it for more")
	output := flags.StringP("output", "o", "table", "the `form` of the list: table, json or csv")
	completeWith(cmd, "output", "table", "json", "csv")
	flags.StringVar(&o.Server, "server", "http://127.0.0.1:8081", "the `URL` of the exporter's page")
	flags.StringVar(&o.CAFile, "certificate-authority", "", "a PEM `file` of the authorities that may sign the server's certificate; by default the system's")
	flags.BoolVar(&o.AllowHTTP, "allow-http", false, "send the token unencrypted, even to another machine")
	token := flags.String("token", "", "a bearer `token` to send in place of the kubeconfig's")
	kubeconfig := flags.String("kubeconfig", "", "the kubeconfig `file`; by default kubectl's, or the Pod's own credentials")
	kubeContext := flags.String("context", "", "the `name` of the kubeconfig's context; by default its current one")
	o.Credentials = func() (*rest.Config, error) {
		if *token != "" {
			return &rest.Config{BearerToken: strings.TrimSpace(*token)}, nil
		}
		return kubeconfigLoader(*kubeconfig, *kubeContext).ClientConfig()
	}

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		query, err := listQuery(*namespaces, *filters)
		if err != nil {
			return err
		}
		var write func(*cobra.Command, *apiclient.Client, url.Values) error
		switch strings.ToLower(*output) {
		case "table", "text":
			write = listAsTable
		case "json":
			write = listAsJSON
		case "csv":
			write = listAsCSV
		default:
			return fmt.Errorf("--output must be table, json or csv, not %q", *output)
		}
		client, err := apiclient.Connect(cmd.Context(), o)
		if err != nil {
			return err
		}
		if client.Overview.Mode == "starting" {
			return errors.New("the exporter is still reading the cluster, so its list is not complete; try again shortly")
		}
		if client.Overview.Incomplete {
			cmd.PrintErrln("warning: the exporter cannot read some of its sources, so violations may be missing")
		}
		return write(cmd, client, query)
	}
	return cmd
}

// listQuery asks for open violations unless a filter names a status, as the page does.
func listQuery(namespaces, filters []string) (url.Values, error) {
	query := url.Values{"namespace": namespaces}
	for _, filter := range filters {
		name, value, ok := strings.Cut(filter, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("--filter %q must be NAME=VALUE, such as stuck=true", filter)
		}
		if strings.EqualFold(name, "status") {
			name = "status"
		}
		query.Add(name, value)
	}
	if !query.Has("status") {
		query.Set("status", string(violation.Firing))
	}
	if strings.EqualFold(query.Get("status"), "all") {
		query.Del("status")
	}
	return query, nil
}

func listAsCSV(cmd *cobra.Command, client *apiclient.Client, query url.Values) error {
	body, err := client.Get(cmd.Context(), "violations.csv", query)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(cmd.OutOrStdout(), body)
	return err
}

// listAsJSON passes on every field, also those that a newer exporter has added.
func listAsJSON(cmd *cobra.Command, client *apiclient.Client, query url.Values) error {
	rows, err := fetchRows[json.RawMessage](cmd, client, query)
	if err != nil {
		return err
	}
	return terminal.WriteJSON(cmd.OutOrStdout(), rows, "  ")
}

func listAsTable(cmd *cobra.Command, client *apiclient.Client, query url.Values) error {
	rows, err := fetchRows[listedViolation](cmd, client, query)
	if err != nil {
		return err
	}
	switch {
	case len(rows) > 0:
		format := report.Text
		return format.Write(cmd.OutOrStdout(), violationTable{rows, client.Overview.Now})
	case client.Overview.Restricted:
		cmd.PrintErrln("No violations found in the namespaces where you may list Events.")
	default:
		cmd.PrintErrln("No violations found.")
	}
	return nil
}

func fetchRows[Row any](cmd *cobra.Command, client *apiclient.Client, query url.Values) ([]Row, error) {
	body, err := client.Get(cmd.Context(), "violations.jsonl", query)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	rows := []Row{}
	for lines := json.NewDecoder(body); ; {
		var row Row
		err := lines.Decode(&row)
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return nil, fmt.Errorf("the exporter's answer broke off after %s: %w", terminal.Plural(len(rows), "violation"), err)
		}
		rows = append(rows, row)
	}
}

type violationTable struct {
	rows []listedViolation
	now  time.Time
}

// listedViolation is what the table shows of a row of the API.
type listedViolation struct {
	violation.Identity
	violation.Facts
	Reason    violation.Reason `json:"reason"`
	FirstSeen time.Time        `json:"first_seen"`
	Message   string           `json:"message"`
}

// Text implements report.Report.
func (t violationTable) Text(page *report.Page) {
	lines := [][]string{{"NAMESPACE", "WORKLOAD", "POLICY", "SEVERITY", "STATE", "AGE", "MESSAGE"}}
	for _, v := range t.rows {
		policy := v.Policy
		if v.Rule != "" {
			policy += "/" + v.Rule
		}
		age := duration.HumanDuration(t.now.Sub(v.FirstSeen))
		lines = append(lines, []string{v.Namespace, v.Workload.String(), policy, string(v.Severity), v.state(), age, v.Message})
	}
	page.Table(lines)
}

// state is why it ended, or else the worst that the policy does to the workload.
func (v listedViolation) state() string {
	switch {
	case v.Reason != "":
		return string(v.Reason)
	case v.Stuck:
		return "stuck"
	case v.Blocked:
		return "blocked"
	case v.Enforced:
		return "enforced"
	default:
		return string(v.Action)
	}
}
