package amtest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/test/internal/amtest"
)

func TestRestartForgetsAlerts(t *testing.T) {
	server := amtest.Start(t)
	reply, err := http.Post(server.URL+"/api/v2/alerts", "application/json", strings.NewReader(`[{"labels":{"alertname":"A"}}]`))
	if err != nil {
		t.Fatal(err)
	}
	reply.Body.Close()
	if alerts := server.Alerts(t); len(alerts) != 1 || alerts[0].Labels["alertname"] != "A" {
		t.Fatalf("alerts = %v, want A", alerts)
	}
	server.Restart(t)
	if alerts := server.Alerts(t); len(alerts) != 0 {
		t.Fatalf("alerts after a restart = %v, want none", alerts)
	}
}
