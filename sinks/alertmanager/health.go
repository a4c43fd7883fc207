package alertmanager

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/httpclient"
)

const (
	// readBackTimeout is short, since the replica's next batch waits for it.
	readBackTimeout = 2 * time.Second
	// readBackEvery spares Alertmanager, which goes through all its alerts to find one.
	readBackEvery = time.Minute
	// droppedFor is how long one dropped alert marks a replica. Only a sample is
	// read back, so finding the next proves little.
	droppedFor = 10 * time.Minute

	droppedText = "it answered 200 to an alert and does not list it; check --alerts.per-alertname-limit, Mimir's limit on alerts, and its clock"
)

// catchUpPauses are the pauses between attempts to catch a replica up.
var catchUpPauses = wait.Backoff{Duration: 125 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 8 * time.Second, Steps: math.MaxInt}

func (r *replica) health() sinks.Replica {
	r.mu.Lock()
	defer r.mu.Unlock()
	health := sinks.Replica{Address: r.name, LastSuccess: r.lastSuccess}
	switch {
	case r.failure != nil:
		health.Error = r.failure.Error()
	case r.now().Sub(r.lastDropped) < droppedFor:
		health.Error = droppedText
	default:
		health.Healthy = true
	}
	return health
}

// backOff returns how long to leave the backlog alone. It logs each change of
// health, since delivery hears nothing of one replica while another answers.
func (r *replica) backOff(ctx context.Context, failure error) time.Duration {
	if failure == nil {
		if r.failing && !r.alone {
			r.log.Info("an Alertmanager replica is back")
		}
		r.failing, r.pauses = false, catchUpPauses
		return 0
	}
	if ctx.Err() != nil {
		return catchUpPauses.Duration
	}
	if !r.failing && !r.alone {
		r.log.Warn("an Alertmanager replica is failing", "error", failure)
	}
	r.failing = true
	_, asked := sinks.Classify(failure)
	return max(asked, r.pauses.Step())
}

// readBack asks now and then for the last alert that j fired. A server at its
// limit on alerts drops new ones, and still answers 200.
func (r *replica) readBack(ctx context.Context, j *job, results []sinks.Result) {
	if r.now().Sub(r.lastReadBack) < readBackEvery {
		return
	}
	for i, alerts := range slices.Backward(j.messages) {
		last := alerts[len(alerts)-1]
		if results[i].Err != nil || last.ended {
			continue
		}
		r.lastReadBack = r.now()
		if r.lacks(ctx, last) {
			r.log.Warn("an Alertmanager replica drops alerts: " + droppedText)
			r.mu.Lock()
			r.lastDropped = r.now()
			r.mu.Unlock()
		}
		return
	}
}

// lacks is true only if the server says that it has no such alert. A sender
// that may not read alerts learns nothing.
func (r *replica) lacks(ctx context.Context, a *alert) bool {
	ctx, cancel := context.WithTimeout(ctx, readBackTimeout)
	defer cancel()
	reply, err := r.client.Exchange(ctx, httpclient.Request{
		Method:  http.MethodGet,
		Address: r.address,
		Query:   url.Values{"filter": {fmt.Sprintf("fingerprint=%q", a.fingerprint)}},
	})
	var listed []json.RawMessage
	return err == nil && json.Unmarshal(reply.Body, &listed) == nil && len(listed) == 0
}
