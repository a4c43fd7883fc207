package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
	"github.com/violation-exporter/violation-exporter/test/internal/kafkatest"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
	"github.com/violation-exporter/violation-exporter/test/internal/slackfake"
)

// fault is a way in which a receiver fails: one of these, or an HTTP status.
type fault int

const (
	healthy fault = iota
	down
	hung
)

// receiver is a server of one kind of sink.
type receiver struct {
	settings string
	set      func(fault)
	stories  func() stories
}

var kindsOfReceiver = map[string]func(*world) receiver{
	"webhook": webhookReceiver, "alertmanager": alertmanagerReceiver, "slack": slackReceiver, "kafka": kafkaReceiver,
}

// gate serves a handler, or fails in its place. It returns its URL and its switch.
func gate(w *world, handler http.Handler) (string, func(fault)) {
	address := proc.FreeAddress(w)
	stop := func() {}
	set := func(f fault) {
		stop()
		if f == down {
			return
		}
		listener := proc.Listen(w, address)
		server := &http.Server{Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			switch f {
			case healthy:
				handler.ServeHTTP(out, r)
			case hung:
				_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that the client has left.
				<-r.Context().Done()
			case http.StatusTooManyRequests:
				out.Header().Set("Retry-After", "1")
				fallthrough
			default:
				http.Error(out, http.StatusText(int(f)), int(f))
			}
		})}
		go func() { _ = server.Serve(listener) }() // It ends with Close.
		stop = func() {
			server.Close()
			listener.Close() // Serve may not have begun.
		}
	}
	set(healthy)
	w.Cleanup(func() { set(down) })
	return "http://" + address, set
}

func forwardTo(w *world, address string) http.Handler {
	target, err := url.Parse(address)
	if err != nil {
		w.Fatal(err)
	}
	return httputil.NewSingleHostReverseProxy(target)
}

func webhookReceiver(w *world) receiver {
	h := &hook{}
	address, set := gate(w, h)
	return receiver{fmt.Sprintf("webhook: {url: %q}", address), set, h.stories}
}

// alertmanagerReceiver tells a story from what is posted, since Alertmanager
// lists no alert that has ended. Sending an alert again adds nothing to it.
func alertmanagerReceiver(w *world) receiver {
	server := forwardTo(w, amtest.Start(w).URL)
	var mu sync.Mutex
	var posted []amtest.Alert
	address, set := gate(w, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		var alerts []amtest.Alert
		if _, err := body.ReadFrom(r.Body); err != nil || json.Unmarshal(body.Bytes(), &alerts) != nil {
			http.Error(out, "no alerts", http.StatusServiceUnavailable)
			return
		}
		r.Body = io.NopCloser(&body)
		server.ServeHTTP(out, r)
		mu.Lock()
		defer mu.Unlock()
		for _, alert := range alerts {
			alert.UpdatedAt = time.Now()
			posted = append(posted, alert)
		}
	}))
	return receiver{fmt.Sprintf("alertmanager: {urls: [%q]}", address), set, func() stories {
		mu.Lock()
		defer mu.Unlock()
		s := stories{}
		for _, alert := range posted {
			name, reason := alert.Labels["workload"], "new"
			if alert.EndsAt.Before(alert.UpdatedAt) {
				reason = "fixed"
			}
			if !strings.HasSuffix(s[name], reason) {
				s.add(name, reason)
			}
		}
		return s
	}}
}

var slackHeadline = regexp.MustCompile(`(?m)^(?:\[test\] )?([A-Z][a-z ]+): \w+/(\S+) in team-`)

// slackReceiver takes a post as a beginning, and a reply in that post's thread as an ending.
func slackReceiver(w *world) receiver {
	server := slackfake.New(w, slackfake.Options{Channels: []string{"team"}, Burst: 1000})
	address, set := gate(w, forwardTo(w, server.APIURL()))
	settings := fmt.Sprintf("slack: {token: %s, channel: team, api_url: %q, group_wait: 100ms, post_interval: 10ms, messages_per_hour: 1000}", slackfake.Token, address+"/")
	return receiver{settings, set, func() stories {
		s, threads := stories{}, map[string]string{}
		for _, m := range server.Messages("team") {
			for _, headline := range slackHeadline.FindAllStringSubmatch(m.Text, -1) {
				switch name := headline[2]; m.ThreadTS {
				case "":
					threads[name] = m.TS
					s.add(name, "new")
				case threads[name]:
					s.add(name, strings.ToLower(headline[1]))
				default:
					s.add(name, "in-another-thread")
				}
			}
		}
		return s
	}}
}

// kafkaReceiver answers with the protocol's nearest errors in place of 429 and 500.
func kafkaReceiver(w *world) receiver {
	server := kafkatest.StartFake(w)
	topic := server.Topic(w, "violations", 3)
	var current atomic.Int64
	refuse := func(request kmsg.Request) (kmsg.Response, error, bool) {
		code, refuses := map[fault]int16{
			http.StatusTooManyRequests: kerr.ThrottlingQuotaExceeded.Code, http.StatusInternalServerError: kerr.UnknownServerError.Code,
		}[fault(current.Load())]
		if !refuses {
			return nil, nil, false
		}
		server.Server.KeepControl()
		reply := request.ResponseKind().(*kmsg.ProduceResponse)
		for _, asked := range request.(*kmsg.ProduceRequest).Topics {
			answer := kmsg.ProduceResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID}
			for _, partition := range asked.Partitions {
				answer.Partitions = append(answer.Partitions, kmsg.ProduceResponseTopicPartition{Partition: partition.Partition, ErrorCode: code})
			}
			reply.Topics = append(reply.Topics, answer)
		}
		return reply, nil, true
	}
	server.Server.ControlKey(kmsg.Produce.Int16(), refuse)
	set := func(f fault) {
		switch was := fault(current.Swap(int64(f))); {
		case f == down:
			server.Stop()
		case f == hung:
			server.Hang()
		case was == down:
			server.Restart(w)
		case was == hung:
			server.Resume()
		}
	}
	return receiver{fmt.Sprintf("kafka: {brokers: [%q], topic: %s}", server.Brokers[0], topic), set, func() stories {
		// A broker that wakes stores what it was sent, acknowledged or not.
		s, seen := stories{}, map[string]bool{}
		for _, n := range server.Notifications(w, topic) {
			if !seen[n.ID] {
				s.add(n.Workload.Name, string(n.Reason))
			}
			seen[n.ID] = true
		}
		return s
	}}
}

func (w *world) awaitStories(name string, r receiver, want stories) {
	w.Helper()
	proc.Eventually(w, func() error {
		if err := want.compare(r.stories()); err != nil {
			return fmt.Errorf("receiver %s: %w", name, err)
		}
		return nil
	})
}
