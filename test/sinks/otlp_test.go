package sinks_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	collector "go.opentelemetry.io/proto/slim/otlp/collector/logs/v1"
	"google.golang.org/protobuf/proto"

	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/tools"
)

// otlpReceiver is the OpenTelemetry Collector's own receiver.
type otlpReceiver struct {
	url     string
	process *proc.Process
}

func startOTLP(t *testing.T) otlpReceiver {
	t.Helper()
	address := proc.FreeAddress(t)
	process := proc.Spawn(t, exec.Command(tools.Path(t, tools.OTLPReceiver), address))
	process.Await(t, func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err
	})
	return otlpReceiver{"http://" + address, process}
}

// printed returns a line of JSON for each request so far. The receiver's output
// lags behind its answers, so this sends a last record and waits for that.
func (o otlpReceiver) printed(t *testing.T) string {
	t.Helper()
	mark := firing(fmt.Sprint("end-of-output-", len(o.process.Stdout())))
	open(t, "otlp: {url: %q}", o.url).deliver(t, mark)
	var before string
	o.process.Await(t, func() error {
		var found bool
		before, _, found = strings.Cut(o.process.Stdout(), mark.Workload.Name)
		if !found {
			return errors.New("the receiver has not printed the last record")
		}
		return nil
	})
	return before[:strings.LastIndexByte(before, '\n')+1]
}

func otlpService(t *testing.T) service {
	receiver := startOTLP(t)
	s := httpService(newFront(t, receiver.url, nil), "otlp: {url: %q, bearer_token_file: %q}")
	s.received = func(*rig) string { return receiver.printed(t) }
	return s
}

type otlpAttributes []struct {
	Key   string
	Value json.RawMessage
}

func (a otlpAttributes) byKey() map[string]string {
	values := map[string]string{}
	for _, attribute := range a {
		values[attribute.Key] = string(attribute.Value)
	}
	return values
}

func TestOTLPAsTheCollectorReadsIt(t *testing.T) {
	t.Parallel()
	receiver, stuck, elsewhere := startOTLP(t), firing("checkout"), fixed(firing("index"))
	stuck.Stuck, stuck.Severity, stuck.Messages = true, violation.Critical, []string{"wrong registry"}
	elsewhere.Namespace = "search"
	open(t, "otlp: {url: '%s/v1/logs', resource_attributes: {deployment.environment.name: prod}}", receiver.url).deliver(t, stuck, elsewhere)

	var got struct {
		ResourceLogs []struct {
			Resource  struct{ Attributes otlpAttributes }
			ScopeLogs []struct {
				LogRecords []struct {
					SeverityText, EventName string
					Body                    struct{ StringValue string }
					Attributes              otlpAttributes
				}
			}
		}
	}
	if err := json.Unmarshal([]byte(receiver.printed(t)), &got); err != nil || len(got.ResourceLogs) != 2 {
		t.Fatalf("got %+v, %v; want a resource for each namespace", got, err)
	}
	if diff := cmp.Diff(map[string]string{
		"service.name": `{"stringValue":"violation-exporter"}`, "deployment.environment.name": `{"stringValue":"prod"}`,
		"k8s.cluster.name": `{"stringValue":"prod-eu"}`, "k8s.namespace.name": `{"stringValue":"payments"}`,
	}, got.ResourceLogs[0].Resource.Attributes.byKey()); diff != "" {
		t.Error(diff)
	}
	first, second := got.ResourceLogs[0].ScopeLogs[0].LogRecords[0], got.ResourceLogs[1].ScopeLogs[0].LogRecords[0]
	if diff := cmp.Diff([]string{
		"ERROR", "violation.firing", "Rollout stuck: Deployment/checkout in prod-eu/payments is blocked by policy trusted-registry. " +
			"Its new Pods are refused. Pods that already run are not affected. Why: wrong registry",
		"INFO", "violation.resolved", "Fixed: Deployment/index in prod-eu/search no longer breaks policy trusted-registry.",
	}, []string{first.SeverityText, first.EventName, first.Body.StringValue, second.SeverityText, second.EventName, second.Body.StringValue}); diff != "" {
		t.Error(diff)
	}
	for key, want := range map[string]string{
		"violation.workload.name": `{"stringValue":"checkout"}`, "violation.labels.team": `{"stringValue":"payments"}`,
		"violation.stuck": `{"boolValue":true}`, "violation.sequence": `{"intValue":"1"}`,
		"violation.messages": `{"arrayValue":{"values":[{"stringValue":"wrong registry"}]}}`,
	} {
		if got := first.Attributes.byKey()[key]; got != want {
			t.Errorf("%s = %s, want %s", key, got, want)
		}
	}

	// The Collector explains a refusal in protobuf.
	garbling := newFront(t, "", nil)
	garbling.fail(func(w http.ResponseWriter, r *http.Request) {
		reply, err := http.Post(receiver.url+r.URL.Path, r.Header.Get("Content-Type"), strings.NewReader("\x0a\xff"))
		if err != nil {
			t.Error(err)
			return
		}
		defer reply.Body.Close()
		w.Header().Set("Content-Type", reply.Header.Get("Content-Type"))
		w.WriteHeader(reply.StatusCode)
		_, _ = io.Copy(w, reply.Body)
	})
	wantClass(t, open(t, "otlp: {url: %q}", garbling.URL).send(t, stuck)[0], sinks.BadMessage, "400 Bad Request: unexpected EOF")
	wantClass(t, open(t, "otlp: {url: '%s/wrong'}", receiver.url).send(t, stuck)[0], sinks.NeedsPerson, "404")
}

func TestOTLP200IsNotAlwaysADelivery(t *testing.T) {
	t.Parallel()
	f, batch := newFront(t, "", nil), many(3)
	r := open(t, "otlp: {url: '%s/otlp/', bearer_token: %s}", f.URL, secret)
	f.fail(func(w http.ResponseWriter, request *http.Request) {
		var reply collector.ExportLogsServiceResponse
		if body, _ := io.ReadAll(request.Body); strings.Contains(string(body), "app-1") {
			reply.PartialSuccess = &collector.ExportLogsPartialSuccess{RejectedLogRecords: 1, ErrorMessage: "too long for " + secret}
		}
		encoded, _ := proto.Marshal(&reply)
		w.Header().Set("Content-Type", "application/x-protobuf")
		_, _ = w.Write(encoded)
	})
	errs := r.send(t, batch...)
	wantClass(t, errs[1], sinks.BadMessage, "too long for <secret>")
	if errs[0] != nil || errs[2] != nil || f.last(t).uri != "/otlp/v1/logs" {
		t.Errorf("errors = %v from %s, want only the second", errs, f.last(t).uri)
	}

	f.fail(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") })
	wantClass(t, r.send(t, batch[0])[0], sinks.NeedsPerson, "web page")
}
